# Does nothing but run an invalid instruction.
.include "common.inc"

    START
stop:
    ud2
