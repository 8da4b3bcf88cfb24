# Prints a line and exits, with `int 0x80`.
.include "common.inc"

    START
    lea rbx, [rip + text]
    SYS "int 0x80", 1, 1, rbx, 18
    SYS "int 0x80", 60, 0
text:
    .ascii "hello from ring 3\n"
