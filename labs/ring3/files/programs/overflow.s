# Gives write a length so large that the pointer plus the length wraps round to a small number.
.include "common.inc"

    START
    lea rbx, [rsp - 1024]
    SYS syscall, 1, 1, rbx, -1024
    mov r12, rax
    SYS syscall, 1, 1, -8, 16
    mov r13, rax
stop:
    ud2
