/* A first kernel, and the mistakes that people make in one. It sleeps for two timer ticks, enters ring 3, serves two
 * system calls, interrupts the program once, and on `int $0x80` prints "ok" and ends. It needs SMEP and SMAP (-cpu max).
 *
 * Each -DNAME that appears in an IF or an #if below plants one mistake. Three switches are not mistakes:
 *   -DRIGHT         the correct kernel, with exception handlers
 *   -DAPIC_TIMER    ticks come from the local APIC instead of the PIT and the PIC
 *   -DHANDLER=halt  every exception halts; with `fail`, it writes 0x11 to port 0xf4
 * Without handlers, any exception becomes a triple fault. */

/* IF(NAME, wrong, right) is `wrong` under -DNAME. That defines NAME as 1, and SET_1 shifts the arguments by one. */
#define IF(name, wrong, right) PASTE(name, wrong, right)
#define PASTE(name, wrong, right) EXPAND(SET_##name wrong, right, )
#define SET_1 ,
#define EXPAND(...) SECOND(__VA_ARGS__)
#define SECOND(first, second, ...) second

#ifdef HANDLER
#elif PIC_NOT_REMAPPED || STACK_OVERFLOW_WITHOUT_IST || IST_OFF_BY_ONE || USER_STACK_READ_ONLY || USER_HLT
#define HANDLER halt
#elif RIGHT || STACK_OVERFLOW_CAUGHT || GATE_NOT_PRESENT || SYSRET_NOT_CANONICAL || USER_PORT_IO || SSE_MISALIGNED
#define HANDLER fail
#endif
#if APIC_NO_EOI || APIC_TIMER_MASKED
#define APIC_TIMER 1
#endif

#define USER_DATA (IF(GDT_ORDER_AGAINST_STAR, 0x20, 0x18) | 3)
#define USER_CODE (IF(GDT_ORDER_AGAINST_STAR, 0x18, 0x20) | 3)
#define NX (1 << 63)
#define HIGH 0xffffffff80000000         /* a second view of the first 2 MiB, as a higher-half kernel has */
#define APIC 0x1fe000
#define USER_TICKS 0x1ff000             /* the program's read-only view of `ticks` */

#define MAP(page, entry) mov $page, %eax; shr $12, %eax; movabs $entry, %rdx; mov %rdx, level1(, %rax, 8)
#define MSR(number, high, low) mov $number, %ecx; mov $high, %edx; mov $low, %eax; wrmsr
#define OUT(port, value) mov $value, %al; out %al, $port
#define GATE(vector, handler, flags) mov vector, %edi; mov $handler, %rax; mov $flags, %edx; call set_gate

    .section .note.pvh, "a", @note      /* QEMU's -kernel enters at `start`, in 32-bit mode */
    .long 4, 4, 18
    .asciz "Xen"
    .long start

    .text
    .code32
    .global start
start:
    mov $stack_top, %esp
    mov $511, %ecx
1:  mov %ecx, %eax                      /* the first 2 MiB, one to one, for ring 0; not page 0, so null pointers fault */
    shl $12, %eax
    or $3, %eax
    mov %eax, level1(, %ecx, 8)
    loop 1b
    movl $level1 + IF(LEVEL_2_NOT_USER, 3, 7), level2
    movl $level2 + IF(LEVEL_3_NOT_USER, 3, 7), level3
    movl $level3 + IF(TOP_LEVEL_NOT_USER, 3, 7), level4
    movl $level2 + 3, level3 + 510 * 8
    movl $level3 + IF(TOP_LEVEL_GLOBAL, 0x103, 3), level4 + 511 * 8     /* AMD reserves bit 8 at this level */
    mov $level4, %eax
    mov %eax, %cr3
    mov $0x300020 | IF(SSE_NOT_ENABLED, 0, 0x600), %eax                 /* SMAP, SMEP, PAE */
    mov %eax, %cr4
    MSR(0xc0000080, 0, 0x100 | IF(NX_NOT_ENABLED, 0, 0x800) | IF(SYSCALL_NOT_ENABLED, 0, 1))    /* EFER */
    mov $0x80010033, %eax
    mov %eax, %cr0
    lgdt gdt_pointer
    ljmp $0x08, $main

    .code64
main:
#if !STALE_SS
    mov $0x10, %eax
    mov %eax, %ss
#endif

    /* Pages. In an entry, 1 is present, 2 writable and 4 user. */
    MAP(stack_guard, 0)
    MAP(program_stack_guard, 0)
    MAP(program, program + IF(PAGE_NOT_USER, 1, 5) + IF(USER_CODE_NX, NX, 0))
    MAP(USER_TICKS, ticks + 5 + NX)
#if USER_STACK_UNMAPPED
    MAP(program_stack, 0)
#else
    MAP(program_stack, program_stack + IF(USER_STACK_READ_ONLY, 5, 7) + IF(VIRTUAL_ADDRESS_IN_ENTRY, HIGH, NX))
#endif
    MAP(APIC, 0xfee0001b + NX)          /* uncached */
    mov $IF(KERNEL_NOT_MAPPED, empty_table, level4) + IF(VIRTUAL_ADDRESS_IN_CR3, HIGH, 0), %rax
    mov %rax, %cr3

    /* The TSS. A C structure that is not packed has RSP0 at offset 8. */
    movq $IF(RSP0_ZERO, 0, IF(RSP0_AT_BOTTOM, stack, IF(RSP0_UNMAPPED, 0x40000000, stack_top))), tss + IF(TSS_NOT_PACKED, 8, 4)
    movq $IF(IST_EMPTY, 0, spare_stack_top), tss + 0x24
    movw $0x68, tss + 0x66              /* past the limit, so ring 3 gets no ports */
    mov $tss + HIGH, %rax
    mov %ax, gdt + 0x2a
    shr $16, %rax
    mov %al, gdt + 0x2c
    mov %ah, gdt + 0x2f
    movl $IF(TSS_BASE_TRUNCATED, 0, -1), gdt + 0x30
#if GDT_READ_ONLY
    MAP(gdt, gdt + 1)                   /* ltr has to write the busy bit */
    invlpg gdt
#endif
#if !NO_TSS
    mov $0x28, %eax
    ltr %ax
#endif
#if LTR_TWICE
    ltr %ax
#elif GDT_UNMAPPED
    MAP(gdt, 0)
    invlpg gdt
#elif GDT_ON_DEAD_STACK
    lea -56(%rsp), %rdi                 /* where a local variable lies once its function has returned */
    mov %rdi, gdt_pointer + 2
    mov $gdt, %esi
    mov $56, %ecx
    rep movsb
    lgdt gdt_pointer
#endif

    /* The IDT. In a gate's flags, 0x8000 is present, 0x6000 open to ring 3, 0xe00 the type, and 7 the IST slot. */
#ifdef HANDLER
    mov $31, %ebx
1:  GATE(%ebx, HANDLER, 0x8e00)
    dec %ebx
    jns 1b
    movb $IF(STACK_OVERFLOW_WITHOUT_IST, 0, IF(IST_OFF_BY_ONE, 2, 1)), idt + 8 * 16 + 4
#endif
#if PAGE_FAULT_LOOP || ERROR_CODE_NOT_POPPED || HANDLER_FAULTS
    GATE($14, page_fault, 0x8e00)
#endif
#if !TIMER_WITHOUT_GATE
    GATE($32, timer + IF(HANDLER_ADDRESS_TRUNCATED, HIGH, 0), IF(IST_EMPTY, 0x8e01, 0x8e00))
#endif
    GATE($0x80, gate_0x80, IF(GATE_CLOSED_TO_RING_3, 0x8e00, IF(GATE_NOT_PRESENT, 0x6e00, 0xee00)))
    GATE($39, spurious, 0x8e00)
    GATE($0xff, spurious, 0x8e00)
#if !IDT_NOT_LOADED
    lidt IF(LIDT_OF_THE_TABLE, idt, idt_pointer)
#endif

    /* System calls. sysretq takes SS from STAR's top 16 bits plus 8, and CS from them plus 16. */
    MSR(0xc0000081, IF(STAR_WITHOUT_RPL, 0x00100008, 0x00130008), 0)
#if !LSTAR_NOT_SET
    MSR(0xc0000082, 0, syscall_entry)
#endif
    MSR(0xc0000084, IF(SFMASK_RESERVED_BITS, -1, 0), IF(SFMASK_LEAVES_IF, 0x44500, 0x44700))    /* AC, NT, DF, IF, TF */
    MSR(0xc0000102, 0, IF(KERNEL_GS_BASE_ZERO, 0, this_cpu))

    /* The timer, at about 18 Hz: slow, so that a tick seldom lands anywhere but in the two loops that wait for it. */
    OUT(0x43, 0x34); OUT(0x40, 0); OUT(0x40, 0)
#if !PIC_NOT_REMAPPED
    OUT(0x20, 0x11); OUT(0x21, 32); OUT(0x21, 4); OUT(0x21, 1)
    OUT(0xa0, 0x11); OUT(0xa1, 40); OUT(0xa1, 2); OUT(0xa1, 1)
#endif
    OUT(0x21, IF(TIMER_MASKED, 0xff, IF(APIC_TIMER, 0xff, 0xfe))); OUT(0xa1, 0xff)
#if APIC_TIMER
    movl $0x1ff, APIC + 0xf0            /* enabled */
    movl $0xb, APIC + 0x3e0             /* undivided */
    movl $IF(APIC_TIMER_MASKED, 0x30020, 0x20020), APIC + 0x320         /* periodic, vector 32 */
    movl $55000000, APIC + 0x380
#endif

#if STACK_OVERFLOW || STACK_OVERFLOW_CAUGHT || STACK_OVERFLOW_WITHOUT_IST || IST_OFF_BY_ONE
recurse:
    call recurse
#elif LOCK_HELD_IN_INTERRUPT
    movb $1, ticks_lock
#elif RED_ZONE
    movq $ticks, -8(%rsp)               /* as a leaf function does without -mno-red-zone */
#endif
sleep:
    IF(HLT_WITH_INTERRUPTS_OFF, nop, sti)
    hlt
    cli
    cmpl $2, ticks
    jb sleep
#if RED_ZONE
    mov -8(%rsp), %rax
    mov (%rax), %eax
#elif KERNEL_JUMPS_TO_USER_PAGE
    jmp program
#endif

    push $IF(IRET_FRAME_ORDER, program_stack_top, IF(STACK_SELECTOR_WITHOUT_RPL, USER_DATA & ~3, USER_DATA))
    push $IF(IRET_FRAME_ORDER, USER_DATA, IF(USER_RSP_AT_BOTTOM, program_stack, program_stack_top))
    push $IF(USER_INTERRUPTS_OFF, 2, 0x202)
    push $IF(SELECTOR_WITHOUT_RPL, USER_CODE & ~3, USER_CODE)
    push $program
    iretq

set_gate:                               /* EDI: the vector, RAX: the handler, DX: the flags */
    shl $4, %edi
    mov %ax, idt(%rdi)
    movw $IF(GATE_WRONG_SELECTOR, 0x28, 0x08), idt + 2(%rdi)
    mov %dx, idt + 4(%rdi)
    shr $16, %rax
    mov IF(HANDLER_ADDRESS_TRUNCATED, %ax, %rax), idt + 6(%rdi)
    ret

syscall_entry:
    IF(NO_SWAPGS, nop, swapgs)
    mov %rsp, %gs:8
#if !NO_STACK_SWITCH
    mov %gs:0, %rsp
#endif
    push %rcx
    mov $3, %ecx                        /* stands for the work, which is free to use RCX */
    pop IF(RCX_CLOBBERED, %rax, %rcx)
#if SYSRET_NOT_CANONICAL
    bts $47, %rcx
#endif
    mov %gs:8, %rsp
    IF(NO_SWAPGS, nop, IF(NO_SWAPGS_ON_RETURN, nop, swapgs))
    IF(SYSRET_TO_32_BITS, sysretl, sysretq)

timer:
    push %rax
1:  lock btsl $0, ticks_lock
    jc 1b
    incl ticks
    movb $0, ticks_lock
    mov $0x20, %eax
#if APIC_TIMER && !APIC_NO_EOI
    movl $0, APIC + 0xb0
#elif !PIC_NO_EOI
    out %al, $0x20                      /* under APIC_NO_EOI, this goes to the wrong controller */
#endif
    pop %rax
    IF(RET_FROM_HANDLER, ret, IF(IRET_32_BITS, iretl, iretq))

spurious:
    iretq

page_fault:                             /* maps nothing */
#if HANDLER_FAULTS
    mov 0x18, %rax                      /* a field of the current process, before there is one */
#elif !ERROR_CODE_NOT_POPPED
    add $8, %rsp
#endif
    iretq

gate_0x80:                              /* prints the three bytes at RSI, and ends */
    cld
    mov $0x3f8, %dx
    mov $3, %ecx
    IF(NO_STAC, nop, stac)
    rep outsb
    clac
    OUT(0xf4, 0x10)                     /* success, for QEMU's isa-debug-exit */
    jmp halt
fail:
    OUT(0xf4, 0x11)
halt:
    hlt
    jmp halt

    .balign 4096
program:
    push %rax
    movaps %xmm0, IF(SSE_MISALIGNED, -16, -24)(%rsp)
#if PAGE_FAULT_LOOP || ERROR_CODE_NOT_POPPED || HANDLER_FAULTS
    movb $1, 0x400000
#elif USER_HLT
    hlt
#elif USER_PORT_IO
    out %al, $0x80
#endif
    syscall
    movabs $1 << 40, %rbx               /* decodes as something else in 32-bit mode */
    syscall
    mov $USER_TICKS, %eax
    mov (%rax), %ebx
1:  cmp (%rax), %ebx
    je 1b
    mov $text, %esi
    int $0x80
text: .ascii "ok\n"
    .balign 4096

    .data
    .balign 4096
gdt: .quad 0
    .quad IF(KERNEL_CODE_WITHOUT_L, 0x00cf9b000000ffff, IF(KERNEL_CODE_WITH_L_AND_D, 0x00ef9b000000ffff, 0x00af9b000000ffff))
    .quad IF(STALE_SS, 0, 0x00cf93000000ffff)           /* the boot loader left 0x10 in SS */
#if GDT_ORDER_AGAINST_STAR
    .quad 0x00affb000000ffff, 0x00cff3000000ffff
#else
    .quad IF(USER_DATA_DPL_0, 0x00cf93000000ffff, 0x00cff3000000ffff)
    .long 0xffff, IF(USER_CODE_DPL_0, 0x9b00, 0xfb00) | IF(USER_CODE_WITHOUT_L, 0xcf, IF(USER_CODE_WITH_L_AND_D, 0xef, 0xaf)) << 16
#endif
    .quad 0x0000890000000067, 0
    .balign 4096                        /* alone in its page, which two mistakes remap */
gdt_pointer: .word IF(GDT_LIMIT_SHORT, 0x2f, 0x37)      /* the TSS takes two entries */
    .quad gdt
idt_pointer: .word IF(IDT_LIMIT_SHORT, 256 * 8 - 1, 256 * 16 - 1)
    .quad idt
    .balign 8
this_cpu: .quad stack_top, 0            /* the kernel's stack, and the program's during a system call */
ticks_lock: .long 0

    .bss
    .balign 4096
level4: .skip 4096
level3: .skip 4096
level2: .skip 4096
level1: .skip 4096
empty_table: .skip 4096
idt: .skip 4096
tss: .skip 4096
ticks: .skip 4096
program_stack_guard: .skip 4096
program_stack: .skip 4096
program_stack_top: .skip 4096           /* a page after each top, so that no two names share an address */
spare_stack: .skip 4096
spare_stack_top: .skip 4096
stack_guard: .skip 4096
stack: .skip 4096
stack_top: .skip 4096
