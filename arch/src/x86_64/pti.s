
# Page-table isolation puts a change of CR3 before and after the stubs of entry.s. Under the program's
# table nothing of the kernel's is mapped but .entry.text and .entry.data: not even the thread's kernel
# stack. So the TSS then names a little entry stack, and keeps the thread's in a field that the CPU
# does not use.

.section .entry.text, "ax"

.global pti_syscall_entry
pti_syscall_entry:
    mov [rip + user_rsp], rsp           # RSP is the only register that can be freed
    mov rsp, [rip + {kernel_cr3}]
    mov cr3, rsp
    mov rsp, [rip + {tss} + 12]
    mov [rip + {tss} + 4], rsp          # the thread's stack, where the stub looks for it
    mov rsp, [rip + user_rsp]
    jmp syscall_entry

.balign 16
.global pti_trap_stubs
pti_trap_stubs:
    STUB_FOR_EACH_VECTOR pti_trap_entry

pti_trap_entry:
    cmp qword ptr [rsp], 2              # an NMI can strike under either page table, and we ignore it
    je 1f
    test byte ptr [rsp + 24], 3         # from ring 0, the kernel's table is already in use
    jz trap_entry

    # The CPU has pushed its part of the frame on the entry stack. Move that to the thread's own.
    push rax
    mov rax, [rip + {kernel_cr3}]
    mov cr3, rax
    mov rax, rsp
    mov rsp, [rip + {tss} + 12]
    .irp offset, 56, 48, 40, 32, 24, 16, 8
    push [rax + \offset]
    .endr
    mov rax, [rax]
    jmp trap_entry
1:  add rsp, 16
    iretq

# pti_leave(frame: rdi, result: rsi) moves the frame, and the stub's return address below it, to the
# entry stack. The stub then goes on from there, and never knows.
.global pti_leave
pti_leave:
    mov eax, esi
    lea rsp, [rip + entry_stack_top]
    mov [rip + {tss} + 4], rsp
    sub rsp, 23 * 8
    lea rsi, [rdi - 8]
    mov rdi, rsp
    mov ecx, 23
    rep movsq
    mov rcx, [rip + {user_cr3}]
    mov cr3, rcx
    ret

.section .entry.data, "aw"
.balign 256
    .skip 256
entry_stack_top:

.text
