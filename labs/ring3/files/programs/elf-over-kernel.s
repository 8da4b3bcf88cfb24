# An ELF file that asks to be loaded over the kernel's data.
.include "common.inc"

    ELF_HEADER BASE+(stop-file), 2
    SEGMENT 5, 0, BASE, end-file, end-file
    SEGMENT 6, 0, KERNEL_DATA&~4095, 64, 0x10000
    START
stop:
    ud2
end:
