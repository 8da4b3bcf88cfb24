# Makes three calls that do not exist.
.include "common.inc"

    START
    SYS syscall, 999
    mov r12, rax
    SYS syscall, 1000000+A
    mov r13, rax
    SYS syscall, -1
    mov r14, rax
stop:
    ud2
