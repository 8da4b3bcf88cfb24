# Pretends to be a page fault.
.include "common.inc"

    START
stop:
    int 14
    ud2
