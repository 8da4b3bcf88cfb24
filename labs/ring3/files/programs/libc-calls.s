# Gives bad arguments to the calls that a C library needs.
.include "common.inc"

    START
    SYS syscall, 158, 0x1002, 1<<48     # arch_prctl(ARCH_SET_FS), with an address that is not canonical
    mov r12, rax
    SYS syscall, 20, 1, UNMAPPED, 1     # writev, with a bad list
    mov r13, rax
    mov rax, KERNEL_CODE
    push 4
    push rax
    SYS syscall, 20, 1, rsp, 1          # with a bad buffer in a good list
    mov r14, rax
    SYS syscall, 20, 1, rsp, 1025       # with too long a list
    mov r15, rax
stop:
    ud2
