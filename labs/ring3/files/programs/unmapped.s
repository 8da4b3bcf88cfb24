# Gives write three bad pointers, and then a good one.
.include "common.inc"

    START
    SYS syscall, 1, 1, UNMAPPED, 8
    mov r12, rax
    SYS syscall, 1, 1, 0, 8
    mov r13, rax
    SYS syscall, 1, 1, 0x8000000000000000, 8    # not canonical
    mov r14, rax
    PRODUCT_AS_TEXT
    SYS syscall, 1, 1, r8, r9
stop:
    ud2
