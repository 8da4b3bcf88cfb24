# The vector registers go straight to and from a signal frame, with no copy in the kernel between.
# These are user accesses like those of uaccess.s, and they are in the exception table too.
# Each takes (area: rdi, register sets: rsi), and returns 0 if it worked. Set 0 means FXSAVE.

.text

.global save_fpu_to_user
save_fpu_to_user:
    SMAP stac
    mov eax, esi
    xor edx, edx
    test eax, eax
    jz 3f
1:  xsave64 [rdi]
    # XRSTOR skips a set that is marked unused, and with it any change that a handler makes.
2:  or byte ptr [rdi + 512], 3
    jmp fpu_access_worked
3:  fxsave64 [rdi]
    jmp fpu_access_worked
    MAY_FAULT 1b, fpu_access_failed
    MAY_FAULT 2b, fpu_access_failed
    MAY_FAULT 3b, fpu_access_failed

# The CPU checks what it loads, and raises #GP if it is nonsense. Emulators don't check MXCSR.
.global load_fpu_from_user
load_fpu_from_user:
    SMAP stac
    mov eax, esi
    xor edx, edx
1:  test dword ptr [rdi + 24], 0xfffc0000
    jnz fpu_access_failed
    test eax, eax
    jz 3f
2:  xrstor64 [rdi]
    jmp fpu_access_worked
3:  fxrstor64 [rdi]
    MAY_FAULT 1b, fpu_access_failed
    MAY_FAULT 2b, fpu_access_failed
    MAY_FAULT 3b, fpu_access_failed

fpu_access_worked:
    SMAP clac
    xor eax, eax
    ret
fpu_access_failed:
    SMAP clac
    mov eax, 1
    ret
