# Every entry to the kernel, and every return from it. Each entry builds a TrapFrame (abi/src/x86_64.rs) on the
# thread's kernel stack, calls Rust with its address, and loads the registers back from it.
# entry.rs fills in the names in braces: {system_call}, {SYSTEM_CALL}, {USER_CODE}, {USER_DATA} and others.
# `[rip + x]` is how 64-bit code names the variable x.

# User time runs from one reading of the clock to the next. `rdtsc` needs RAX and RDX, so the clock is
# read as soon as those are saved, and as late as can be before they are restored.
.macro SAVE_REGISTERS
    push rax; push rbx; push rcx; push rdx
    rdtsc; mov [rip + {entered_at}], eax
    push rsi; push rdi; push rbp
    push r8;  push r9;  push r10; push r11; push r12; push r13; push r14; push r15
    DEBUG_NOTE_TRAP_FRAME               # for gdb, from unwind.s
.endm

.macro RESTORE_REGISTERS
    pop r15; pop r14; pop r13; pop r12; pop r11; pop r10; pop r9; pop r8
    pop rbp; pop rdi; pop rsi
    rdtsc; mov [rip + {left_at}], eax
    pop rdx; pop rcx; pop rbx; pop rax
.endm

.section .entry.text, "ax"

# `syscall` does very little: RIP into RCX, RFLAGS into R11, the flags in SFMASK off, CS and SS from
# STAR, and a jump to LSTAR, which is here. We are in ring 0, but still on the program's stack.
.global syscall_entry
syscall_entry:
    # No register is free, so RSP waits in a variable. With several CPUs each would need its own,
    # which is what Linux's `swapgs` is for.
    mov [rip + user_rsp], rsp
    mov rsp, [rip + {tss} + 4]          # the TSS's stack for ring 0, at offset 4

    # Push what the CPU pushes for an interrupt, so that all three kinds of entry make the same frame.
    push {USER_DATA}                    # ss
    push [rip + user_rsp]               # rsp
    push r11                            # rflags
    push {USER_CODE}                    # cs
    push rcx                            # rip
    push rax                            # error_code: the call's number
    push {SYSTEM_CALL}                  # vector
    SAVE_REGISTERS

    mov rdi, rsp
    call {system_call}                  # in entry.rs
    test al, al                         # can sysretq restore this frame?
    jz return_by_iret

    RESTORE_REGISTERS
    mov rsp, [rsp + 40]                 # the frame's rsp, past vector, error_code, rip, cs, rflags
    sysretq                             # RIP from RCX, RFLAGS from R11, and ring 3

# For an exception or an interrupt the CPU does more. Coming from ring 3, it takes RSP from the TSS.
# It pushes SS, RSP, RFLAGS, CS and RIP, and jumps through the IDT. It does not say which vector it
# used, so each has a stub, 16 bytes apart, that does.
.macro STUB_FOR_EACH_VECTOR then
    .set vector, 0
    .rept 256
    .balign 16
    .if vector >= 32 || (({HAS_ERROR_CODE} >> vector) & 1) == 0
    push 0                              # in place of an error code
    .endif
    push offset vector
    jmp \then
    .set vector, vector + 1
    .endr
.endm

.balign 16
.global trap_stubs
trap_stubs:
    STUB_FOR_EACH_VECTOR trap_entry

trap_entry:
    SAVE_REGISTERS
    # Clear the flags, which are still those of the interrupted code. With DF set, our copies would
    # run backwards. With AC set, ring 0 could touch a program's memory by mistake (see uaccess.s).
    push 0
    popfq
    mov rdi, rsp
    call {exception_or_interrupt}
    # When that returns, go on at the next instruction, which is below.

.global return_by_iret
return_by_iret:
    RESTORE_REGISTERS
    add rsp, 16                         # vector and error_code
    iretq                               # pops RIP, CS, RFLAGS, RSP and SS

.section .entry.data, "aw"
.balign 8
user_rsp:
    .quad 0

.text
