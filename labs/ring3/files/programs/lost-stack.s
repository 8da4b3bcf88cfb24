# Leaves a number on its stack. Then it points RSP at nothing, and divides by zero.
.include "common.inc"

    START
    push A
    xor esp, esp
    xor ecx, ecx
stop:
    div ecx
    ud2
