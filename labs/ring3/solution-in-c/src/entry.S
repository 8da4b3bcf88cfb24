/* Every way into the kernel and out of it. Each crossing between the rings runs `swapgs` exactly once. */
#include "cpu.h"
#include "entry.h"

.intel_syntax noprefix
.text
.global trap_stubs, trap_return, syscall_entry

.macro PUSH_REGISTERS
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    push \register
    .endr
.endm

.macro POP_REGISTERS
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    pop \register
    .endr
.endm

/* RSP must point to the frame's vector. The saved CS is then three words above it. */
.macro SWAPGS_IF_USER
    test byte ptr [rsp + 24], 3
    jz 1f
    swapgs
1:
.endm

/* The CPU does not say which vector it used, so each has a stub that does. */
.balign STUB_SIZE
trap_stubs:
    .set vector, 0
    .rept 256
    .balign STUB_SIZE
    .if !(vector == 8 || (vector >= 10 && vector <= 14) || vector == 17 || vector == 21 || vector == 29 || vector == 30)
    push 0                              /* the CPU pushed no error code, and all frames must be alike */
    .endif
    push offset vector
    jmp trap_entry
    .set vector, vector + 1
    .endr

trap_entry:
    SWAPGS_IF_USER
    PUSH_REGISTERS
    push 0                              /* a program's DF would reverse our copies, and its AC would lift SMAP */
    popfq
    mov rdi, rsp
    call handle_trap
trap_return:
    POP_REGISTERS
    SWAPGS_IF_USER
    add rsp, 16
    iretq

/* RSP is still the program's here, so nothing may be pushed until it has been replaced. */
syscall_entry:
    swapgs
    mov gs:[CPU_USER_RSP], rsp
    mov rsp, gs:[CPU_KERNEL_RSP]
    push USER_DATA
    push qword ptr gs:[CPU_USER_RSP]
    push r11
    push USER_CODE
    push rcx
    push 0
    push VECTOR_SYSCALL
    PUSH_REGISTERS
    mov rdi, rsp
    call handle_syscall
    /* `sysretq` is safe because RCX is canonical: no call changes it, and the last user page is never mapped. */
    POP_REGISTERS
    mov rsp, [rsp + 40]                 /* the frame's rsp */
    swapgs
    sysretq
