# The compiler calls these. Rust's own spend more instructions on alignment than most of the kernel's copies and
# comparisons need in all.

.text

# memcpy(to: rdi, from: rsi, count: rdx) returns `to`.
.global memcpy
memcpy:
    mov rax, rdi
    mov rcx, rdx
    shr rcx, 3
    rep movsq
    mov ecx, edx
    and ecx, 7
    rep movsb
    ret

# memset(to: rdi, byte: sil, count: rdx) returns `to`.
.global memset
memset:
    mov r8, rdi
    movzx esi, sil
    movabs rax, 0x0101010101010101
    imul rax, rsi                       # the byte, eight times over
    mov rcx, rdx
    shr rcx, 3
    rep stosq
    mov ecx, edx
    and ecx, 7
    rep stosb
    mov rax, r8
    ret

# memcmp(one: rdi, other: rsi, count: rdx) returns the difference between the first two bytes that differ, or 0.
.global memcmp, bcmp
memcmp:
bcmp:
    xor eax, eax
    xor ecx, ecx
2:  cmp rcx, rdx
    je 3f
    movzx eax, byte ptr [rdi + rcx]
    movzx r8d, byte ptr [rsi + rcx]
    inc rcx
    sub eax, r8d
    jz 2b
3:  ret
