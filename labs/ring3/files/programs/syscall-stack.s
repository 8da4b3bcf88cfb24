# Makes one call with an RSP that points at nothing, and one with data just below RSP.
.include "common.inc"

    START
    mov rbx, rsp
    xor esp, esp
    SYS syscall, 1, 1, rbx, 0
    mov r12, rsp
    mov rsp, rbx
    mov qword ptr [rsp - 8], A
    SYS syscall, 1, 1, rbx, 0
    mov r13, [rsp - 8]
stop:
    ud2
