# Finds its own ring, uses its stack, and stops with an invalid instruction.
.include "common.inc"

    START
    mov r12d, cs
    and r12d, 3
    push A
    pop r13
    imul r13, r13, B
stop:
    ud2
