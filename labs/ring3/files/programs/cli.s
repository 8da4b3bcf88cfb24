# Tries to turn interrupts off.
.include "common.inc"

    START
stop:
    cli
    ud2
