# An ELF file whose segment is not in the file.
.include "common.inc"

    ELF_HEADER BASE+(stop-file), 2
    SEGMENT 5, 0, BASE, end-file, end-file
    SEGMENT 6, -4096, 0x600000, 8192, 8192
    START
stop:
    ud2
end:
