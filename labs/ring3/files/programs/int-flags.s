# Prints A * B with `int 0x80`, while the direction flag is set.
.include "common.inc"

    START
    PRODUCT_AS_TEXT
    std
    SYS "int 0x80", 1, 1, r8, r9
stop:
    ud2
