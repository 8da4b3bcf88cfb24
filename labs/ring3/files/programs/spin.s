# Fills its registers and its stack with other values, and then keeps the CPU for a long time.
.include "common.inc"

    START
    .rept 8
    push -1
    .endr
    lea rbx, [rsp + 8]
    SYS syscall, 158, 0x1002, rbx       # arch_prctl(ARCH_SET_FS)
    pcmpeqd xmm7, xmm7
    FILL r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx
    mov ecx, 350000000
1:  dec ecx
    jnz 1b
    SYS syscall, 60
