# Tries to read the kernel's memory.
.include "common.inc"

    START
    mov rax, KERNEL_DATA
stop:
    mov rax, [rax]
    ud2
