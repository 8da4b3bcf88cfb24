/* The kernel runs in the top 2 GiB of every address space, and is loaded 1 MiB into RAM. */
KERNEL_BASE = 0xffffffff80000000;
RAM_START = 0x40000000;
ENTRY(image_header)

PHDRS {
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = KERNEL_BASE + 1M;
    kernel_start = ABSOLUTE(.); /* so that a backtrace names the code that is here instead */

    .text : AT(RAM_START + 1M) { KEEP(*(.boot)) *(.text .text.*) } :text

    . = ALIGN(4K);
    rodata_start = .;
    .rodata : {
        exception_table_start = .;
        KEEP(*(.exception_table))
        exception_table_end = .;
        *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got)
    } :rodata

    . = ALIGN(4K);
    data_start = .;
    .data : { *(.entry.data .data .data.*) } :data
    .bss : { bss_start = .; *(.bss .bss.*) } :data

    . = ALIGN(4K);
    kernel_end = .;
    image_size = kernel_end - kernel_start;

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
