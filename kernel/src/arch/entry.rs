//! Points the CPU at the stubs in entry.s.

use abi::frame::{TrapFrame, vector};
use core::arch::global_asm;
use x86_64::VirtAddr;
use x86_64::registers::model_specific::{Efer, EferFlags, LStar, SFMask, Star};
use x86_64::registers::rflags::RFlags;

use super::{USER_END, gdt};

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

// SAFETY: each stub lays out a whole TrapFrame on a kernel stack before it calls Rust.
global_asm!(
    include_str!("entry.s"),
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

pub(super) fn trap_stub(vector: u64) -> VirtAddr {
    VirtAddr::from_ptr(&raw const trap_stubs) + 16 * vector
}

/// `sysretq` is faster than `iretq`, but it takes RIP from RCX and RFLAGS from R11, so it can only
/// restore a frame in which those agree. After execve or a signal they don't.
pub fn can_sysret(frame: &TrapFrame) -> bool {
    // With TF, sysretq would trap before the program's next instruction; it can't restore RF.
    let needs_iret = RFlags::TRAP_FLAG | RFlags::RESUME_FLAG;
    frame.rcx == frame.rip
        && frame.r11 == frame.rflags
        && frame.rflags & needs_iret.bits() == 0
        // Intel's sysretq faults on a non-canonical RIP: in ring 0, but on the program's stack.
        && frame.rip < USER_END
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
