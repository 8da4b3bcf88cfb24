
# The ways in and out with page-table isolation. They are those of entry.s, with a change of CR3
# wrapped around them. On the way in, nothing is mapped but this code and .entry.data: not even the
# thread's kernel stack, whose address the TSS holds in a slot that the CPU does not use.

.section .entry.text, "ax"

.global pti_syscall_entry
pti_syscall_entry:
    mov [rip + user_rsp], rsp
    mov rsp, [rip + {kernel_cr3}]       # RSP is the only free register
    mov cr3, rsp
    mov rsp, [rip + {tss} + 12]

    push {USER_DATA}; push [rip + user_rsp]; push r11; push {USER_CODE}; push rcx
    push rax; push {SYSTEM_CALL}
    SAVE_REGISTERS
    mov rdi, rsp
    call {system_call}
    test al, al
    jz pti_return_by_iret

    RESTORE_REGISTERS
    push [rsp + 40]
    pop [rip + user_rsp]
    mov rsp, [rip + {user_cr3}]
    mov cr3, rsp
    mov rsp, [rip + user_rsp]
    sysretq

.balign 16
.global pti_trap_stubs
pti_trap_stubs:
    STUB_FOR_EACH_VECTOR pti_trap_entry

pti_trap_entry:
    cmp qword ptr [rsp], 2              # an NMI can strike under either page table, and we ignore it
    je 1f
    test byte ptr [rsp + 24], 3         # from ring 0, the kernel's table is already in use
    jz trap_entry

    # The CPU has pushed its frame on the little entry stack. Move it to the thread's own.
    push rax
    mov rax, [rip + {kernel_cr3}]
    mov cr3, rax
    mov rax, rsp
    mov rsp, [rip + {tss} + 12]
    .irp offset, 56, 48, 40, 32, 24, 16, 8
    push [rax + \offset]
    .endr
    mov rax, [rax]
    SAVE_REGISTERS
    push 0
    popfq
    mov rdi, rsp
    call {trap}

.global pti_return_by_iret
pti_return_by_iret:
    # And back again: iretq reads its frame after CR3 has changed.
    RESTORE_REGISTERS
    push rax
    mov rax, rsp
    lea rsp, [rip + entry_stack_top]
    .irp offset, 56, 48, 40, 32, 24, 16, 8, 0
    push [rax + \offset]
    .endr
    mov rax, [rip + {user_cr3}]
    mov cr3, rax
    pop rax
1:  add rsp, 16
    iretq

.section .entry.data, "aw"
.balign 16
    .skip 256
.global entry_stack_top
entry_stack_top:

.text
