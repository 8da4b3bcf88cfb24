# An ELF file that asks for a terabyte of memory.
.include "common.inc"

    ELF_HEADER BASE+(stop-file), 2
    SEGMENT 5, 0, BASE, end-file, end-file
    SEGMENT 6, 0, 0x600000, 0, 1<<40
    START
stop:
    ud2
end:
