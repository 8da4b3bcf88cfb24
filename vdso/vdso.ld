/* One read-only segment, laid out in the file as in memory, so the kernel maps it as it is. */
PHDRS {
    text PT_LOAD FLAGS(5) FILEHDR PHDRS;
    dynamic PT_DYNAMIC FLAGS(4);
}

SECTIONS {
    . = SIZEOF_HEADERS;
    .hash : { HIDDEN(clock_page = . - SIZEOF_HEADERS - 4096); *(.hash) } :text
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.version : { *(.gnu.version) }
    .gnu.version_d : { *(.gnu.version_d) }
    .dynamic : { *(.dynamic) } :text :dynamic
    .text : { *(.rodata*) *(.text*) } :text
    /DISCARD/ : { *(.eh_frame*) *(.comment) }
}
