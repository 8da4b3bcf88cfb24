# An ELF file whose entry point is in a segment that is not executable.
.include "common.inc"

    ELF_HEADER BASE+(stop-file), 1
    SEGMENT 6, 0, BASE, end-file, end-file
    START
stop:
    ud2
end:
