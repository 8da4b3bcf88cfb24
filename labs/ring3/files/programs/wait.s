# Watches the clock, with no system call, until it has lost the CPU three times. A jump in the clock means
# that something else ran. Then it reports what has changed in its registers.
.include "common.inc"

    START
    .set NEEDED, 3
    .set JUMP, 50000
    .set PATIENCE, 500000000
    .macro READ_CLOCK
    rdtsc
    shl rdx, 32
    or rax, rdx
    .endm

    push B
    SYS syscall, 158, 0x1002, rsp       # arch_prctl(ARCH_SET_FS): now fs:[0] is B
    mov eax, A
    movq xmm7, rax
    FILL rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    READ_CLOCK
    push rax                            # [rsp + 16]: when it started
    push rax                            # [rsp + 8]: the last reading
    push 0                              # [rsp]: how many jumps
2:  mov ecx, 1000
3:  loop 3b
    READ_CLOCK
    mov rdx, rax
    sub rdx, [rsp + 8]
    mov [rsp + 8], rax
    cmp rdx, JUMP
    jb 4f
    inc qword ptr [rsp]
4:  sub rax, [rsp + 16]
    cmp rax, PATIENCE
    ja 5f
    cmp qword ptr [rsp], NEEDED
    jb 2b

5:  COUNT_CHANGED rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    mov r13, rax
    mov r12, [rsp]
    movq r14, xmm7
    mov r15, fs:[0]
stop:
    ud2
