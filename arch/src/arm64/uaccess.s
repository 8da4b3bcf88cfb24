// The only instructions in the kernel that touch a program's memory. They don't look at the page tables
// first, since the CPU is about to do that anyway. If one faults, the handler finds it in the exception
// table, and resumes at its fix-up.
//
// PAN forbids EL1 to touch a program's pages. Every exception turns it on, and only these turn it off.
.arch armv8.1-a

// Adds a row to the exception table, which the linker gathers into one array.
.macro MAY_FAULT instruction, resume_at
    .pushsection .exception_table, "a"
    .quad \instruction, \resume_at
    .popsection
.endm

.text

// copy_user(to: x0, from: x1, count: x2) returns how many bytes it did NOT copy. It goes by blocks,
// then by pairs of words, then by bytes. After a fault it tries the next smaller size, since part may be good.
.global copy_user
copy_user:
    msr pan, #0
    cmp x2, #128
    b.lo copy_pairs
copy_block:                             // the pointers move only when a whole block is done
    .irp offset, 0, 16, 32, 48, 64, 80, 96, 112
1:  ldp x3, x4, [x1, #\offset]
2:  stp x3, x4, [x0, #\offset]
    MAY_FAULT 1b, copy_pairs
    MAY_FAULT 2b, copy_pairs
    .endr
    add x0, x0, #128
    add x1, x1, #128
    sub x2, x2, #128
    cmp x2, #128
    b.hs copy_block
copy_pairs:
    subs x2, x2, #16
    b.lo copy_the_rest
load_pair:
    ldp x3, x4, [x1], #16               // an instruction that faults leaves its pointer as it was
store_pair:
    stp x3, x4, [x0], #16
    subs x2, x2, #16
    b.hs load_pair
copy_the_rest:
    adds x2, x2, #16
    b.eq user_access_done
load_byte:
    ldrb w3, [x1], #1
store_byte:
    strb w3, [x0], #1
    subs x2, x2, #1
    b.ne load_byte
user_access_done:
    mov x0, x2
    msr pan, #1
    ret
store_pair_fixup:
    sub x1, x1, #16
    b copy_the_rest
    MAY_FAULT load_pair, copy_the_rest
    MAY_FAULT store_pair, store_pair_fixup
    MAY_FAULT load_byte, user_access_done
    MAY_FAULT store_byte, user_access_done

// clear_user(to: x0, count: x1) returns how many bytes it did NOT clear.
.global clear_user
clear_user:
    msr pan, #0
    subs x2, x1, #16
    b.lo clear_the_rest
clear_pair:
    stp xzr, xzr, [x0], #16
    subs x2, x2, #16
    b.hs clear_pair
clear_the_rest:
    adds x2, x2, #16
    b.eq user_access_done
clear_byte:
    strb wzr, [x0], #1
    subs x2, x2, #1
    b.ne clear_byte
    b user_access_done
    MAY_FAULT clear_pair, clear_the_rest
    MAY_FAULT clear_byte, user_access_done
