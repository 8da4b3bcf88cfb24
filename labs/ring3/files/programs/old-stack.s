# Reads the word where lost-stack.s left its number. A new process must find 0 there.
.include "common.inc"

    START
    mov r12, [rsp - 8]
stop:
    ud2
