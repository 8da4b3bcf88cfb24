# An ELF file with a segment that is larger in the file than in memory.
.include "common.inc"

    ELF_HEADER BASE+(stop-file), 2
    SEGMENT 5, 0, BASE, end-file, end-file
    SEGMENT 6, 0, 0x600ff0, 128, 8
    START
stop:
    ud2
end:
