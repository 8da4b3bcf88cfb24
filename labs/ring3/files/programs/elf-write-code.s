# An ELF file that tries to change its own code.
.include "common.inc"

    ELF_HEADER BASE+(entry-file), 1
    SEGMENT 5, 0, BASE, end-file, end-file
entry:
    START
stop:
    mov byte ptr [rip + entry], 0x90
    ud2
end:
