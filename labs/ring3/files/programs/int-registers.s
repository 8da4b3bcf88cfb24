# Counts the registers that `int 0x80` changes. Only RAX may change.
.include "common.inc"

    START
    push rsp
    FILL rbx, rbp, r8, r9, r10, r12, r13, r14, r15, rcx, r11
    SYS "int 0x80", 1, 1, rsp, 0
    COUNT_CHANGED rbx, rbp, r8, r9, r10, r12, r13, r14, r15, rcx, r11
    mov r12, rax
    xor rdi, 1                          # the arguments must be kept too
    xor rsi, rsp
    or rdi, rsi
    or rdi, rdx
    mov r13, rdi
    pop r14
    sub r14, rsp
stop:
    ud2
