# The only instructions in the kernel that touch a program's memory. They don't look at the page
# tables first, since the CPU is about to do that anyway. If one faults, the page-fault handler
# finds it in the exception table below, and resumes at its fix-up.

# SMAP forbids ring 0 to touch user pages, except between these two.
.macro ALLOW_USER_ACCESS
    cmp byte ptr [rip + {has_smap}], 0
    je 9f
    stac
9:
.endm

.macro FORBID_USER_ACCESS
    cmp byte ptr [rip + {has_smap}], 0
    je 9f
    clac
9:
.endm

.text

# copy_user(to: rdi, from: rsi, count: rdx) returns how many bytes it did NOT copy.
.global copy_user
copy_user:
    ALLOW_USER_ACCESS
    mov rcx, rdx
    shr rcx, 3
    and edx, 7
copy_words:
    rep movsq                           # RCX counts down, so after a fault it says what is left
    mov ecx, edx
copy_bytes:
    rep movsb
user_access_done:
    mov rax, rcx
    FORBID_USER_ACCESS
    ret
copy_words_fixup:                       # part of that word may be good: go on by bytes
    lea rcx, [rdx + rcx * 8]
    jmp copy_bytes

# clear_user(to: rdi, count: rsi) returns how many bytes it did NOT clear.
.global clear_user
clear_user:
    ALLOW_USER_ACCESS
    xor eax, eax
    mov rcx, rsi
    shr rcx, 3
    and esi, 7
clear_words:
    rep stosq
    mov ecx, esi
clear_bytes:
    rep stosb
    jmp user_access_done
clear_words_fixup:
    lea rcx, [rsi + rcx * 8]
    jmp clear_bytes

.section .rodata
.balign 8
.global exception_table
exception_table:
    #     may fault     resume at
    .quad copy_words,   copy_words_fixup
    .quad copy_bytes,   user_access_done
    .quad clear_words,  clear_words_fixup
    .quad clear_bytes,  user_access_done

.text
