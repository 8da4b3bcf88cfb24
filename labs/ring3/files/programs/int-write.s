# Prints A * B with `int 0x80`. Then it reports whether write returned the length.
.include "common.inc"

    START
    PRODUCT_AS_TEXT
    mov rbx, r9
    SYS "int 0x80", 1, 1, r8, r9
    mov r12, rax
    sub r12, rbx
stop:
    ud2
