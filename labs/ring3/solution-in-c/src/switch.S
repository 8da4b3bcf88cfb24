/* switch_stack(save: rdi, resume: rsi) stores RSP in *save, and returns on the stack `resume`.
 * To its caller it is an ordinary function, so it saves only the registers that a C function must keep.
 * They are struct switch_frame, in process.c. */
.intel_syntax noprefix
.text
.global switch_stack

switch_stack:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov [rdi], rsp
    mov rsp, rsi
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
