/* The kernel is linked at a fixed address in the upper half. The lower half is for programs. */
ENTRY(kernel_main)

SECTIONS {
    . = 0xffffffff80000000;
    .text : { *(.text .text.*) }
    /* Each kind of memory starts a new page, so that it can have its own permissions. */
    . = ALIGN(4096);
    .rodata : { *(.rodata .rodata.*) }
    .bootloader-config : { KEEP(*(.bootloader-config)) }
    . = ALIGN(4096);
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) }
}
