# Prints A * B with the flags DF, NT and AC set. Then it makes a call while single-stepping.
.include "common.inc"

    START
    PRODUCT_AS_TEXT
    push 0x44400
    popfq
    SYS syscall, 1, 1, r8, r9
    pushfq
    pop r12
    and r12, 0x44400
    SYS nop, 1, 1, rsp, 0
    push 0x100                          # TF
    popfq
    syscall
    nop
    ud2
