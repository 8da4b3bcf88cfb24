# With fpu.s, the only instructions in the kernel that touch a program's memory. They don't look at the
# page tables first, since the CPU is about to do that anyway. If one faults, the page-fault handler
# finds it in the exception table, and resumes at its fix-up.

# SMAP (supervisor mode access prevention) forbids ring 0 to touch user pages, unless the AC flag is set.
# `stac` sets that flag, and `clac` clears it. This macro notes where each is, so that cpu.rs can erase
# them on a CPU that has no SMAP.
.macro SMAP instruction
9:  \instruction
    .pushsection .smap_sites, "a"
    .quad 9b
    .popsection
.endm

# Adds a row to the exception table, which the linker gathers into one array.
.macro MAY_FAULT instruction, resume_at
    .pushsection .exception_table, "a"
    .quad \instruction, \resume_at
    .popsection
.endm

.text

# copy_user(to: rdi, from: rsi, count: rdx) returns how many bytes it did NOT copy.
# `rep movsq` copies RCX 8-byte words from RSI to RDI. `rep movsb` then does the last few bytes.
.global copy_user
copy_user:
    SMAP stac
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
    SMAP clac
    ret
copy_words_fixup:                       # part of that word may be good: go on by bytes
    lea rcx, [rdx + rcx * 8]
    jmp copy_bytes
    MAY_FAULT copy_words, copy_words_fixup
    MAY_FAULT copy_bytes, user_access_done

# clear_user(to: rdi, count: rsi) returns how many bytes it did NOT clear.
# `rep stosq` stores RAX in RCX words at RDI, and `rep stosb` does the same for bytes.
.global clear_user
clear_user:
    SMAP stac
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
    MAY_FAULT clear_words, clear_words_fixup
    MAY_FAULT clear_bytes, user_access_done
