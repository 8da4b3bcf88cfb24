// The compiler calls these two to copy and to clear anything large. Its own take care to align every access,
// as code must while the MMU is off, and are much slower.
.text

// memcpy(to: x0, from: x1, count: x2) returns `to`.
.global memcpy
memcpy:
    mov x3, x0
    subs x2, x2, #32
    b.lo 2f
1:  ldp x6, x7, [x1, #16]
    ldp x4, x5, [x1], #32
    stp x6, x7, [x3, #16]
    stp x4, x5, [x3], #32
    subs x2, x2, #32
    b.hs 1b
2:  tbz x2, #4, 3f                      // the low five bits still say what is left
    ldp x4, x5, [x1], #16
    stp x4, x5, [x3], #16
3:  ands x2, x2, #15
    b.eq 5f
4:  ldrb w4, [x1], #1
    strb w4, [x3], #1
    subs x2, x2, #1
    b.ne 4b
5:  ret

// memset(to: x0, byte: w1, count: x2) returns `to`.
.global memset
memset:
    mov x3, x0
    and x1, x1, #0xff
    mov x4, #0x0101010101010101
    mul x1, x1, x4                      // the byte, eight times over
    subs x2, x2, #32
    b.lo 2f
1:  stp x1, x1, [x3, #16]
    stp x1, x1, [x3], #32
    subs x2, x2, #32
    b.hs 1b
2:  tbz x2, #4, 3f
    stp x1, x1, [x3], #16
3:  ands x2, x2, #15
    b.eq 5f
4:  strb w1, [x3], #1
    subs x2, x2, #1
    b.ne 4b
5:  ret
