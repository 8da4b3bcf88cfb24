# Asks for its process id.
.include "common.inc"

    START
    SYS syscall, 39
    mov r12, rax
stop:
    ud2
