# An ELF file whose code and data are two segments in one page.
.include "common.inc"

    ELF_HEADER BASE+(entry-file), 2
    SEGMENT 5, 0, BASE, data-file, data-file
    SEGMENT 6, data-file, BASE+(data-file), 8, 8
entry:
    START
    add qword ptr [rip + data], 1
    mov r12, [rip + data]
stop:
    ud2
data:
    .quad A - 1
