# Exits with `int 0x80`, and so must never reach its last instruction.
.include "common.inc"

    START
    mov ebx, STATUS - 7
    add ebx, 7
    SYS "int 0x80", 60, rbx
stop:
    ud2
