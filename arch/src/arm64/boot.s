// The first instructions. The file starts as Linux's does, so QEMU boots it as it would Linux: at EL1,
// with the MMU off, and X0 pointing at a description of the machine.
.section .boot, "ax"
.global image_header
image_header:
    b turn_the_mmu_on
    .long 0
    .quad 1 << 20                       // how far into RAM to load us
    .quad image_size
    .quad 2, 0, 0, 0                    // little-endian, with pages of 4 KiB
    .ascii "ARM\x64"
    .long 0

// `adrp` counts from the instruction itself, so until the MMU is on it gives a physical address.
turn_the_mmu_on:
    ldr x1, ={MEMORY_KINDS}
    msr mair_el1, x1
    ldr x1, ={TRANSLATION}
    msr tcr_el1, x1
    adrp x1, boot_level4
    msr ttbr0_el1, x1                   // for low addresses, where we are running
    msr ttbr1_el1, x1                   // for high ones, where we are going
    tlbi vmalle1
    dsb nsh
    isb
    ldr x1, ={CONTROL}
    msr sctlr_el1, x1
    isb

    ldr x1, =bss_start                  // the file has no bytes for statics that start as 0
    ldr x2, =kernel_end
1:  stp xzr, xzr, [x1], #16
    cmp x1, x2
    b.lo 1b

    ldr x1, =boot_stack_top
    mov sp, x1
    mov x29, #0                         // a backtrace ends here
    ldr x1, ={start}
    blr x1                              // absolute, so from now on we run at the link address

// replace_kernel_table(new: x0, empty: x1). The TLB must never hold entries from both tables, so for a
// moment there is neither. So call this at its physical address, while TTBR0 still maps that.
.global replace_kernel_table
replace_kernel_table:
    dsb nshst
    msr ttbr1_el1, x1
    isb
    tlbi vmalle1
    dsb nsh
    msr ttbr1_el1, x0
    isb
    ret
.ltorg

// Page tables to last until kernel_map.rs builds the real ones. They show the first 4 GiB in blocks of one:
// at 0, at the direct map, and, the first GiB of RAM only, at KERNEL_BASE.
.data
.balign 4096
boot_level4:
    .quad boot_level3 - {TO_PHYSICAL} + {TABLE}
    .fill 255, 8, 0
    .quad boot_level3 - {TO_PHYSICAL} + {TABLE}
    .fill 254, 8, 0
    .quad boot_level3 - {TO_PHYSICAL} + {TABLE}
boot_level3:
    .quad {DEVICES}, (1 << 30) + {RAM}, (2 << 30) + {RAM}, (3 << 30) + {RAM}
    .fill 506, 8, 0
    .quad (1 << 30) + {RAM}, 0

.bss
.balign 4096
.global boot_stack_guard
boot_stack_guard:                       // left unmapped, so that an overflow faults
    .skip 4096
    .skip 64 * 1024
.global boot_stack_top
boot_stack_top:

.text
