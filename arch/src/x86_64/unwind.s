# Notes that tell a debugger where the program's registers are, so that a backtrace goes on from the kernel's
# frames into the program's. They make no code. They are in DWARF's own bytes, since the assembler's `.cfi`
# lines can't mark a frame in .debug_frame as one that changes stacks.

# In both kinds, offsets count words downwards, and RIP is register 16.
.pushsection .debug_frame, "", @progbits
.Lplain:
    .long 12, 0xffffffff
    .byte 1, 0, 1, 0x78, 16, 0, 0, 0
.Lchanges_stacks:
    .long 12, 0xffffffff
    .byte 1, 'S', 0, 1, 0x78, 16, 0, 0
.popsection

# `rules` hold for `length` bytes of code.
.macro DEBUG_NOTE kind, start, length, rules:vararg
    .pushsection .debug_frame, "", @progbits
    .long 92f - 91f
91: .long \kind
    .quad \start, \length
    .byte \rules
    .balign 8, 0
92:
    .popsection
.endm

.macro DEBUG_NOTE_TRAP_FRAME
    # The program's RSP is at [RSP + 160], and its RIP at [RSP + 136].
90: DEBUG_NOTE .Lplain, 90b, 1, 0x0f,4,0x77,0xa0,1,0x06, 0x10,16,3,0x77,0x88,1
    # Just after either stub's `call`, the frame ends 176 bytes above RSP. Each pair is 0x80 + a
    # register's number, and how many words below that end it is.
    .irp offset, 8, 11
    DEBUG_NOTE .Lchanges_stacks, 90b+\offset, 1, 0x0c,7,0xb0,1, 0x87,2, 0x90,5, 0x80,8, 0x83,9, 0x82,10, 0x81,11, 0x84,12, 0x85,13, 0x86,14, 0x88,15, 0x89,16, 0x8a,17, 0x8b,18, 0x8c,19, 0x8d,20, 0x8e,21, 0x8f,22
    .endr
.endm

# `syscall` has left the stack as it was, and RIP in RCX.
.irp stub, syscall_entry, pti_syscall_entry
    DEBUG_NOTE .Lplain, \stub, 1, 0x0c,7,0, 0x09,16,2
.endr

# From ring 3, the CPU has put RSP and RIP near the top of the stack: 15 and 39 bytes below RSP | 255.
.irp stubs, trap_stubs, pti_trap_stubs
    DEBUG_NOTE .Lplain, \stubs, 4097, 0x0f,9,0x77,0,0x08,255,0x21,0x08,15,0x1c,0x06, 0x10,16,8,0x77,0,0x08,255,0x21,0x08,39,0x1c
.endr
