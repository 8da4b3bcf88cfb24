//! Points the CPU at the stubs in entry.s.

use abi::frame::{TrapFrame, vector};
use core::arch::global_asm;
use x86_64::VirtAddr;
use x86_64::registers::model_specific::{Efer, EferFlags, LStar, SFMask, Star};
use x86_64::registers::rflags::RFlags;

use super::{USER_END, gdt, pti, sync::Global};

/// The flags that ring 3 could set by itself: not IF, and not the I/O privilege level.
pub const USER_FLAGS: u64 = 0x5_0dd5;

/// One bit for each exception whose error code the CPU pushes.
const HAS_ERROR_CODE: u32 = 1 << 8
    | 1 << 10
    | 1 << 11
    | 1 << 12
    | 1 << 13
    | 1 << 14
    | 1 << 17
    | 1 << 21
    | 1 << 29
    | 1 << 30;

/// The time-stamp counter, when a stub last saved the registers and when one last restored them.
pub static ENTERED_AT: Global<u64> = Global::new(0);
pub static LEFT_AT: Global<u64> = Global::new(0);

// SAFETY: each stub lays out a whole TrapFrame on a kernel stack before it calls Rust.
global_asm!(
    include_str!("entry.s"),
    include_str!("pti.s"),
    kernel_cr3 = sym pti::KERNEL_CR3,
    user_cr3 = sym pti::USER_CR3,
    entered_at = sym ENTERED_AT,
    left_at = sym LEFT_AT,
    tss = sym gdt::TSS,
    system_call = sym crate::trap::system_call,
    trap = sym crate::trap::exception_or_interrupt,
    USER_CODE = const gdt::USER_CODE,
    USER_DATA = const gdt::USER_DATA,
    SYSTEM_CALL = const vector::SYSTEM_CALL,
    HAS_ERROR_CODE = const HAS_ERROR_CODE,
);

// SAFETY: labels in entry.s. Only their addresses are used.
unsafe extern "C" {
    static syscall_entry: u8;
    static trap_stubs: u8;
    static return_by_iret: u8;
}

/// Programs the model-specific registers (MSRs) behind `syscall`. Only ring 0 can write them, so
/// a program chooses when it enters the kernel, but never where.
pub(super) fn init() {
    // SAFETY: the GDT has these segments in the order that the CPU assumes. `syscall` loads CS from
    // the second number and SS from that + 8; `sysretq` loads SS from the first + 8, CS from + 16.
    unsafe { Star::write_raw(gdt::USER_DATA - 8, gdt::KERNEL_CODE) };

    LStar::write(VirtAddr::from_ptr(&raw const syscall_entry));

    SFMask::write(
        RFlags::INTERRUPT_FLAG          // no interrupt before the stub has changed stacks
            | RFlags::TRAP_FLAG         // no single-stepping into the kernel
            | RFlags::DIRECTION_FLAG    // compiled code expects copies to run forwards
            | RFlags::ALIGNMENT_CHECK   // in ring 0 this flag switches SMAP off
            | RFlags::NESTED_TASK, // iretq would fault
    );

    // SAFETY: the three registers above are ready. Until now `syscall` was an invalid opcode.
    unsafe { Efer::update(|efer| efer.insert(EferFlags::SYSTEM_CALL_EXTENSIONS)) };
}

pub(super) fn plain_trap_stubs() -> u64 {
    &raw const trap_stubs as u64
}

/// Where a new thread leaves the kernel for the first time.
pub(super) fn way_out() -> u64 {
    pti::way_out().unwrap_or(&raw const return_by_iret as u64)
}

/// `sysretq` is faster than `iretq`, but it takes RIP from RCX and RFLAGS from R11, so it can only
/// restore a frame in which those agree. After execve or a signal they don't.
pub fn can_sysret(frame: &TrapFrame) -> bool {
    frame.rcx == frame.rip
        && frame.r11 == frame.rflags
        && !is_single_stepping(frame)
        && frame.rflags & RFlags::RESUME_FLAG.bits() == 0 // sysretq would clear it
        // Intel's sysretq faults on a non-canonical RIP: in ring 0, but on the program's stack.
        && frame.rip < USER_END
}

/// With TF, sysretq would trap before the program's next instruction.
pub fn is_single_stepping(frame: &TrapFrame) -> bool {
    frame.rflags & RFlags::TRAP_FLAG.bits() != 0
}

/// The frame from which a new program "returns" to its first instruction.
pub fn user_frame(rip: u64, rsp: u64) -> TrapFrame {
    TrapFrame {
        rip,
        rsp,
        cs: gdt::USER_CODE as u64,
        ss: gdt::USER_DATA as u64,
        rflags: RFlags::INTERRUPT_FLAG.bits() | 2, // bit 1 is always set
        ..TrapFrame::default()
    }
}
