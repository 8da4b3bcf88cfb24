# Has uname write to its stack, to its own read-only code, and to the kernel's data.
.include "common.inc"

    START
    sub rsp, 400
    SYS syscall, 63, rsp
    mov r12, [rsp + 4 * 65]             # the fifth string, "x86_64"
    lea rbx, [rip + begin]
    SYS syscall, 63, rbx
    mov r13, rax
    SYS syscall, 63, KERNEL_DATA
    mov r14, rax
stop:
    ud2
