# Writes to a descriptor that is not open, and then prints A * B on stderr.
.include "common.inc"

    START
    PRODUCT_AS_TEXT
    SYS syscall, 1, A, r8, r9
    mov r12, rax
    SYS syscall, 1, 2, r8, r9
stop:
    ud2
