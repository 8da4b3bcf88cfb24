# Kernel entry, and the return to user mode. Each entry saves the registers as a TrapFrame on the
# kernel's stack, and calls `trap` with its address. entry.rs fills in the names in braces.

.global trap_stubs, return_by_iret, syscall_entry

.macro SAVE_REGISTERS
    push rax; push rbx; push rcx; push rdx; push rsi; push rdi; push rbp
    push r8;  push r9;  push r10; push r11; push r12; push r13; push r14; push r15
.endm

.macro RESTORE_REGISTERS
    pop r15; pop r14; pop r13; pop r12; pop r11; pop r10; pop r9; pop r8
    pop rbp; pop rdi; pop rsi; pop rdx; pop rcx; pop rbx; pop rax
.endm

# For an exception or an interrupt in ring 3, the CPU takes RSP from the TSS. It pushes SS, RSP,
# RFLAGS, CS and RIP, and for some exceptions an error code. Then it jumps through the IDT. It does
# not say which vector it used, so each vector has a stub that does. The stubs are 16 bytes apart.
.balign 16
trap_stubs:
    .set vector, 0
    .rept 256
    .balign 16
    .if !(vector == 8 || (vector >= 10 && vector <= 14) || vector == 17 || vector == 21)
    push 0                              # in place of an error code, so that all frames are alike
    .endif
    push offset vector
    jmp trap_entry
    .set vector, vector + 1
    .endr

trap_entry:
    SAVE_REGISTERS
    # The program's flags are still set. Its DF would make our copies run backwards, and its AC
    # would switch SMAP off.
    push 0
    popfq
    mov rdi, rsp                        # the first argument: the frame's address
    call {trap}

return_by_iret:
    RESTORE_REGISTERS
    add rsp, 16                         # the vector and the error code
    iretq                               # pops RIP, CS, RFLAGS, RSP and SS

# `syscall` does much less. It copies RIP to RCX and RFLAGS to R11, clears the flags in SFMASK, loads
# CS and SS from STAR, and jumps here. We are in ring 0, but RSP is still the program's.
syscall_entry:
    mov [rip + {user_rsp}], rsp         # no register is free, so RSP waits in a variable
    lea rsp, [rip + {kernel_stack} + {STACK_SIZE}]

    # Push what the CPU and the stub push for `int 0x80`, so that `trap` sees no difference.
    push {USER_DATA}                    # ss
    push [rip + {user_rsp}]             # rsp
    push r11                            # rflags
    push {USER_CODE}                    # cs
    push rcx                            # rip
    push 0                              # error_code
    push {SYSTEM_CALL}                  # vector
    SAVE_REGISTERS
    mov rdi, rsp
    call {trap}

    # Intel's `sysretq` faults in ring 0, on the program's stack, if RCX is not canonical. That
    # can't happen here: no call changes the frame's RCX, and no code lies above USER_END.
    RESTORE_REGISTERS
    mov rsp, [rsp + 40]                 # the frame's rsp, past vector, error_code, rip, cs, rflags
    sysretq                             # RIP from RCX, RFLAGS from R11, and ring 3
