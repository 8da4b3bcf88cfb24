// Notes that tell a debugger where the program's registers are, so that a backtrace goes on from the kernel's
// frames into the program's. They make no code. They are in DWARF's own bytes, since the assembler's `.cfi`
// lines can't mark a frame in .debug_frame as one that changes stacks.

// In both kinds, offsets count words downwards. SP is register 31, and PC is 32.
.pushsection .debug_frame, "", @progbits
.Lplain:
    .long 12, 0xffffffff
    .byte 1, 0, 1, 0x78, 32, 0, 0, 0
.Lchanges_stacks:
    .long 12, 0xffffffff
    .byte 1, 'S', 0, 1, 0x78, 32, 0, 0
.popsection

// Until the frame is built, the program's PC is only in ELR_EL1, where gdb can't look. So a backtrace ends here.
.macro DEBUG_NOTE_NO_CALLER start, length
    .pushsection .debug_frame, "", @progbits
    .long 28, .Lplain
    .quad \start, \length
    .byte 0x0c,31,0, 0x07,32, 0,0,0
    .popsection
.endm
DEBUG_NOTE_NO_CALLER vector_table, 0x788

.macro DEBUG_NOTE_TRAP_FRAME
90: DEBUG_NOTE_NO_CALLER 90b-72, 92
    .pushsection .debug_frame, "", @progbits
    // Five instructions on, the program's SP is at [SP + 248], and its PC at [SP + 256].
    .long 36, .Lplain
    .quad 90b + 20, 4
    .byte 0x0f,4,0x8f,0xf8,1,0x06, 0x10,32,3,0x8f,0x80,2, 0,0,0,0
    // Just after the `bl`, all its registers are in the frame.
    .long 92f - 91f
91: .long .Lchanges_stacks
    .quad 90b + 28, 4
    .byte 0x0c, 31
    .uleb128 {FRAME_SIZE}
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32
    .byte 0x80 + \n, {FRAME_SIZE} / 8 - \n
    .endr
    .balign 8, 0
92:
    .popsection
.endm
