# copy_user(to: rdi, from: rsi, count: rdx) returns how many bytes it did NOT copy.
#
# It does not look at the page tables first, since the CPU is about to do that anyway. If the copy
# faults, the page fault handler resumes it at the fix-up.
.global copy_user, copy_user_may_fault, copy_user_fixup
copy_user:
    mov rcx, rdx
copy_user_may_fault:
    rep movsb                           # RCX counts down, so after a fault it says what is left
copy_user_fixup:
    mov rax, rcx
    ret
