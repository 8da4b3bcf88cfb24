# The first instructions. QEMU finds them through this note (the PVH protocol), and jumps here in
# 32-bit mode with paging off and EBX pointing at a description of the machine.
.section .note.pvh, "a", @note
.balign 4
.long 4, 8, 18                          # sizes of the name and the value; "32-bit entry point"
.asciz "Xen"
.quad pvh_entry - {KERNEL_BASE}

# Until paging is on, an address is its link address less KERNEL_BASE.
.text
.code32
.global pvh_entry
pvh_entry:
    mov eax, cr4
    or eax, 1 << 5                      # PAE: long mode needs 64-bit page-table entries
    mov cr4, eax
    mov eax, offset boot_level4_physical
    mov cr3, eax
    mov ecx, 0xc0000080                 # EFER
    rdmsr
    or eax, 1 << 8                      # long mode, from the moment that paging is on
    wrmsr
    mov eax, cr0
    or eax, 1 << 31                     # paging
    mov cr0, eax
    mov eax, offset boot_gdt_pointer_physical
    lgdt [eax]
    .byte 0xea                          # a far jump, to load CS with a 64-bit segment
    .long long_mode - {KERNEL_BASE}
    .word 8

.code64
long_mode:
    lea rsp, [boot_stack_top]
    mov edi, ebx
    xor ebp, ebp                        # a backtrace ends here
    lea rax, [{start}]
    call rax                            # absolute, so from now on we run at the link address

.data
.balign 8
boot_gdt:
    .quad 0, 0x00af9b000000ffff         # null; 64-bit code for ring 0
boot_gdt_pointer:
    .word 15
    .long boot_gdt - {KERNEL_BASE}

# Page tables to last until kernel_map.rs builds the real ones. They show the first 4 GiB in 2 MiB
# pages: at 0 (where we are running), at the direct map, and, the first GiB only, at KERNEL_BASE.
.balign 4096
boot_level4:
    .quad boot_level3 - {KERNEL_BASE} + 3       # + 3: present and writable
    .fill 255, 8, 0
    .quad boot_level3 - {KERNEL_BASE} + 3
    .fill 254, 8, 0
    .quad boot_level3 - {KERNEL_BASE} + 3
boot_level3:
    .irp gibibyte, 0, 1, 2, 3
    .quad boot_level2 - {KERNEL_BASE} + \gibibyte * 4096 + 3
    .endr
    .fill 506, 8, 0
    .quad boot_level2 - {KERNEL_BASE} + 3, 0
boot_level2:
    .set page, 0
    .rept 2048
    .quad (page << 21) + 0x83                   # present, writable, 2 MiB
    .set page, page + 1
    .endr

.set boot_level4_physical, boot_level4 - {KERNEL_BASE}
.set boot_gdt_pointer_physical, boot_gdt_pointer - {KERNEL_BASE}

.bss
.balign 4096
.global boot_stack_guard
boot_stack_guard:                       # left unmapped, so that an overflow faults
    .skip 4096
    .skip 64 * 1024
.global boot_stack_top
boot_stack_top:

.text
