// Every entry to the kernel, and every return from it. Each entry builds a TrapFrame (abi/src/arm64.rs) on the
// thread's kernel stack, calls Rust with its address, and loads the registers back from it.
// entry.rs fills in the names in braces, such as {FRAME_SIZE} and the frame's offsets.

// X2 to X30. User time runs from one reading of the clock to the next, so the clock is read as soon as two
// registers are free, and as late as can be before they are restored.
.macro SAVE_REGISTERS
    stp x2, x3, [sp, #16]
    mrs x2, cntvct_el0; adrp x3, {entered_at}; str w2, [x3, #:lo12:{entered_at}]
    stp x4, x5, [sp, #32];     stp x6, x7, [sp, #48];     stp x8, x9, [sp, #64]
    stp x10, x11, [sp, #80];   stp x12, x13, [sp, #96];   stp x14, x15, [sp, #112]
    stp x16, x17, [sp, #128];  stp x18, x19, [sp, #144];  stp x20, x21, [sp, #160]
    stp x22, x23, [sp, #176];  stp x24, x25, [sp, #192];  stp x26, x27, [sp, #208]
    stp x28, x29, [sp, #224];  str x30, [sp, #240]
    DEBUG_NOTE_TRAP_FRAME               // for gdb, from unwind.s
.endm

.macro RESTORE_REGISTERS
    ldp x4, x5, [sp, #32];     ldp x6, x7, [sp, #48];     ldp x8, x9, [sp, #64]
    ldp x10, x11, [sp, #80];   ldp x12, x13, [sp, #96];   ldp x14, x15, [sp, #112]
    ldp x16, x17, [sp, #128];  ldp x18, x19, [sp, #144];  ldp x20, x21, [sp, #160]
    ldp x22, x23, [sp, #176];  ldp x24, x25, [sp, #192];  ldp x26, x27, [sp, #208]
    ldp x28, x29, [sp, #224];  ldr x30, [sp, #240]
    mrs x2, cntvct_el0; adrp x3, {left_at}; str w2, [x3, #:lo12:{left_at}]
    ldp x2, x3, [sp, #16]
.endm

// A slot that no correct kernel on this board ever comes to.
.macro UNEXPECTED slot
.org vector_table + \slot
    mov x1, #\slot
    b give_up
.endm

.section .text.vectors, "ax"

// For `svc`, a fault and an interrupt the CPU does the same few things: PC into ELR_EL1, PSTATE into
// SPSR_EL1, interrupts off, and a jump into this table, at EL1. It pushes nothing. For `svc` and a fault it
// also puts the reason into ESR_EL1. For an interrupt it does not, and the interrupt controller has to be asked.
// The table holds code and not addresses: 16 slots of 128 bytes, chosen by where we came from and why.
.balign 2048
.global vector_table
vector_table:
    UNEXPECTED 0x000; UNEXPECTED 0x080; UNEXPECTED 0x100; UNEXPECTED 0x180

.org vector_table + 0x200               // a fault in the kernel
    // If its stack has overflowed, storing a frame would fault again, for ever.
    msr tpidr_el1, x0
    sub x0, sp, #{FRAME_SIZE}
    tbz x0, #14, bad_stack
    tbz x0, #63, bad_stack
    mrs x0, tpidr_el1
    sub sp, sp, #{FRAME_SIZE}
    stp x0, x1, [sp]
    mov x1, #0x200
    b enter_from_kernel

.org vector_table + 0x280               // an interrupt while the kernel idles
    sub sp, sp, #{FRAME_SIZE}
    stp x0, x1, [sp]
    mov x1, #0x280
    b enter_from_kernel

    UNEXPECTED 0x300; UNEXPECTED 0x380

// Each level has a stack pointer of its own. So SP is already the thread's kernel stack, just as we left
// it, and the program's waits in SP_EL0.
.org vector_table + 0x400
.global program_slots
program_slots:
    sub sp, sp, #{FRAME_SIZE}           // 0x400: `svc`, or a fault
    stp x0, x1, [sp]
    mov x1, #0x400
    b enter_from_program

.org vector_table + 0x480
    sub sp, sp, #{FRAME_SIZE}           // 0x480: an interrupt
    stp x0, x1, [sp]
    mov x1, #0x480
    b enter_from_program

.global other_slots
.org vector_table + 0x500
other_slots:
    UNEXPECTED 0x500; UNEXPECTED 0x580
    UNEXPECTED 0x600; UNEXPECTED 0x680; UNEXPECTED 0x700; UNEXPECTED 0x780

.global enter_from_program
enter_from_program:
    SAVE_REGISTERS
    // The next exception would overwrite ELR and SPSR, and the next thread SP_EL0.
    mrs x2, sp_el0
    mrs x3, elr_el1
    mrs x4, spsr_el1
    stp x2, x3, [sp, #{SP}]
    str x4, [sp, #{PSTATE}]

    mov x0, sp
    bl {from_program}                   // (frame: x0, slot: x1)

.global return_to_program
return_to_program:
    ldp x2, x3, [sp, #{SP}]
    ldr x4, [sp, #{PSTATE}]
    msr sp_el0, x2
    msr elr_el1, x3
    msr spsr_el1, x4
    RESTORE_REGISTERS
    ldp x0, x1, [sp]
    add sp, sp, #{FRAME_SIZE}           // the next entry starts from here
    eret                                // PC from ELR_EL1, PSTATE from SPSR_EL1, and with that, EL0

// The kernel stays on the stack that it was on.
.global enter_from_kernel
enter_from_kernel:
    SAVE_REGISTERS
    add x2, sp, #{FRAME_SIZE}
    mrs x3, elr_el1
    mrs x4, spsr_el1
    stp x2, x3, [sp, #{SP}]
    str x4, [sp, #{PSTATE}]
    mov x0, sp
    bl {from_kernel}

    ldp x3, x4, [sp, #{SP} + 8]
    msr elr_el1, x3
    msr spsr_el1, x4
    RESTORE_REGISTERS
    ldp x0, x1, [sp]
    add sp, sp, #{FRAME_SIZE}
    eret

.global bad_stack
bad_stack:
    mov x1, #0x200
give_up:                                // on the stack that we booted on, which nobody needs now
    mov x0, sp
    adrp x2, boot_stack_top
    mov sp, x2
    mov x2, x29
    bl {give_up}                        // (stack: x0, slot: x1, frame pointer: x2)

.text
