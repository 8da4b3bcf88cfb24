# Tries to read an I/O port: the keyboard's.
.include "common.inc"

    START
stop:
    in al, 0x60
    ud2
