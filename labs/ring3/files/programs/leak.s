# Asks the kernel to print the kernel's own memory.
.include "common.inc"

    START
    SYS syscall, 1, 1, KERNEL_CODE, 4
    mov r12, rax
stop:
    ud2
