/* The kernel runs in the top 2 GiB of every address space, and is loaded at 1 MiB. */
KERNEL_BASE = 0xffffffff80000000;
/* For a disk image's loader. QEMU's direct boot goes by the note below instead. */
ENTRY(_start)

PHDRS {
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
    note PT_NOTE FLAGS(4);
}

SECTIONS {
    . = KERNEL_BASE + 1M;
    kernel_start = ABSOLUTE(.); /* so that a backtrace names the code that is here instead */

    /* What the CPU needs to get into the kernel has pages of its own: .entry.* */
    .text : AT(ADDR(.text) - KERNEL_BASE) {
        *(.entry.text)
        . = ALIGN(4K);
        entry_text_end = .;
        *(.text .text.*)
    } :text

    . = ALIGN(4K);
    rodata_start = .;
    /* QEMU hangs in silence unless this note is alone in its segment, aligned to 4. */
    .note.pvh : { KEEP(*(.note.pvh)) } :rodata :note
    .bootloader-config : { KEEP(*(.bootloader-config)) } :rodata
    .rodata : {
        . = ALIGN(8);
        exception_table_start = .;
        KEEP(*(.exception_table))
        exception_table_end = .;
        smap_sites_start = .;
        KEEP(*(.smap_sites))
        smap_sites_end = .;
        *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got)
    } :rodata

    . = ALIGN(4K);
    data_start = .;
    .data : {
        *(.entry.data)
        . = ALIGN(4K);
        entry_data_end = .;
        *(.data .data.*)
    } :data
    .bss : { *(.bss .bss.*) } :data

    . = ALIGN(4K);
    kernel_end = .;

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
