# An ELF file with code, data and .bss. The data starts in the middle of a page, and crosses into the next.
.include "common.inc"

    .set DATA, 0x600000 + (data - file)
    ELF_HEADER BASE+(entry-file), 2
    SEGMENT 5, 0, BASE, end-file, end-file
    SEGMENT 6, data-file, DATA, 16, 0x3000
entry:
    START
    mov r12, [DATA]
    imul r12, [DATA + 8]
    mov r13, [DATA + 16]                # .bss
    or r13, [DATA + 0x2ff8]
    mov [DATA + 0x2ff8], r12
    mov r14, [rsp]                      # argc
    mov r15, rsp
    and r15, 15
stop:
    ud2
end:
    .org 0xff8
data:
    .quad A, B
    .quad -1                            # in the file, but past the end of the segment
