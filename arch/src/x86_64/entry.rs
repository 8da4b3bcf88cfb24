//! Points the CPU at the stubs in entry.s, and takes a system call from its stub to the kernel.

use abi::x86_64::{TrapFrame, vector};
use core::{arch::global_asm, hint};
use x86_64::VirtAddr;
use x86_64::registers::model_specific::{Efer, EferFlags, LStar, SFMask, Star};
use x86_64::registers::rflags::RFlags;

use super::{USER_END, UserContext, exception, gdt, pti};
use crate::{
    clock,
    kernel::{Trap, kernel_trap},
};

/// One bit for each exception whose error code the CPU pushes.
pub(super) const HAS_ERROR_CODE: u32 = 1 << 8
    | 1 << 10
    | 1 << 11
    | 1 << 12
    | 1 << 13
    | 1 << 14
    | 1 << 17
    | 1 << 21
    | 1 << 29
    | 1 << 30;

// Assembles the three files. Each name below fills in a `{name}` in them.
// SAFETY: each stub lays out a whole TrapFrame on a kernel stack before it calls Rust.
global_asm!(
    include_str!("unwind.s"),
    include_str!("entry.s"),
    include_str!("pti.s"),
    kernel_cr3 = sym pti::KERNEL_CR3,
    user_cr3 = sym pti::USER_CR3,
    entered_at = sym clock::ENTERED_AT,
    left_at = sym clock::LEFT_AT,
    tss = sym gdt::TSS,
    system_call = sym system_call,
    exception_or_interrupt = sym exception::exception_or_interrupt,
    USER_CODE = const gdt::USER_CODE,
    USER_DATA = const gdt::USER_DATA,
    SYSTEM_CALL = const vector::SYSTEM_CALL,
    HAS_ERROR_CODE = const HAS_ERROR_CODE,
);

// SAFETY: labels in entry.s. Only their addresses are used.
unsafe extern "C" {
    static syscall_entry: u8;
    static trap_stubs: u8;
}

/// Programs the model-specific registers (MSRs) behind `syscall`. Only ring 0 can write them, so
/// a program chooses when it enters the kernel, but never where.
pub(super) fn init() {
    // STAR says which segments, and so which ring, `syscall` and `sysretq` change to.
    // SAFETY: the GDT has these segments in the order that the CPU assumes. `syscall` loads CS from
    // the second number and SS from that + 8; `sysretq` loads SS from the first + 8, CS from + 16.
    unsafe { Star::write_raw(gdt::USER_DATA - 8, gdt::KERNEL_CODE) };

    // LSTAR is the address that `syscall` jumps to.
    LStar::write(VirtAddr::from_ptr(&raw const syscall_entry));

    // SFMASK is the flags that `syscall` clears.
    SFMask::write(
        RFlags::INTERRUPT_FLAG          // no interrupt before the stub has changed stacks
            | RFlags::TRAP_FLAG         // no single-stepping into the kernel
            | RFlags::DIRECTION_FLAG    // compiled code expects copies to run forwards
            | RFlags::ALIGNMENT_CHECK   // AC: in ring 0 it switches SMAP off (see uaccess.s)
            | RFlags::NESTED_TASK, // iretq would fault
    );

    // SAFETY: the three registers above are ready. Until now `syscall` was an invalid opcode.
    unsafe { Efer::update(|efer| efer.insert(EferFlags::SYSTEM_CALL_EXTENSIONS)) };
}

pub(super) fn plain_trap_stubs() -> u64 {
    &raw const trap_stubs as u64
}

/// `syscall_entry` calls this, with the address of the trap frame that it has just built. Returns whether the stub may
/// leave by `sysretq`.
extern "C" fn system_call(user: &UserContext) -> bool {
    clock::count_user_time();
    kernel_trap(user, Trap::SystemCall); // `trap`, in kernel/src/trap.rs
    let by_sysret = can_sysret(&user.frame());
    leave(user, by_sysret);
    by_sysret
}

/// `sysretq` is faster than `iretq`, but it takes RIP from RCX and RFLAGS from R11, so it can only
/// restore a frame in which those agree. After execve or a signal they don't.
pub(super) fn can_sysret(frame: &TrapFrame) -> bool {
    frame.rcx == frame.rip
        && frame.r11 == frame.rflags
        // It would clear RF, and with TF it would trap before the program's next instruction.
        && frame.rflags & (RFlags::RESUME_FLAG | RFlags::TRAP_FLAG).bits() == 0
        // Intel's sysretq faults on a non-canonical RIP: in ring 0, but on the program's stack.
        && frame.rip < USER_END
}

/// The last thing before any stub goes back to ring 3.
pub(super) fn leave(user: &UserContext, by_sysret: bool) {
    if !by_sysret {
        hint::cold_path(); // C's `unlikely`
        assert!(user.can_return(), "iretq would fault, in ring 0");
    }
    // Only with `--pti`, where each process has a second page table for ring 3.
    if pti::is_on() {
        pti::return_to_stub(user, by_sysret);
    }
}
