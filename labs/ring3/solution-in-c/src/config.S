/* The boot loader reads these settings from the kernel's file. You need not change them. */
.section .bootloader-config, "a"
    .quad 0xa046360961a93c74, 0x3d251589155c55bb    /* what marks them as bootloader_api's */
    .short 0, 11, 15                                /* its version */
    .byte 0
    .quad 80 * 1024                                 /* the size of the first stack */
    .skip 4 * 9                                     /* it may put the stack and three other things anywhere */
    .byte 1, 1
    .quad 0xffff800000000000                        /* DIRECT_MAP */
    .skip 10 + 1                                    /* no recursive page table, and no random addresses */
    .byte 1
    .quad 0xffff900000000000                        /* "anywhere" means from here on */
    .skip 9 + 9 + 18
