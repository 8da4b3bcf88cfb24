//! Points the CPU at the table in entry.s, and takes a program from there to the kernel.

use abi::arm64::{TrapFrame, class, slot};
use core::arch::{asm, global_asm};
use core::{cell::Cell, mem::offset_of};

use super::{UserContext, exception, panic};
use crate::{
    clock,
    kernel::{Trap, kernel_trap},
};

// SAFETY: each entry stub lays out a whole TrapFrame on a kernel stack before it calls Rust.
global_asm!(
    include_str!("unwind.s"),
    include_str!("entry.s"),
    entered_at = sym clock::ENTERED_AT,
    left_at = sym clock::LEFT_AT,
    from_program = sym from_program,
    from_kernel = sym exception::from_kernel,
    give_up = sym panic::give_up,
    FRAME_SIZE = const size_of::<TrapFrame>(),
    SP = const offset_of!(TrapFrame, sp),
    PSTATE = const offset_of!(TrapFrame, pstate),
);

// SAFETY: a label in entry.s. Only its address is used.
unsafe extern "C" {
    static vector_table: u8;
}

/// Only EL1 can write VBAR_EL1, so a program chooses when it enters the kernel, but never where.
pub(super) fn init() {
    // SAFETY: the table is aligned to 2 KiB, and has code in every slot.
    unsafe {
        write_register!("vbar_el1", &raw const vector_table as u64);
        asm!("isb");
    }
}

/// A call and a fault come through the same slot, and only the syndrome tells them apart.
extern "C" fn from_program(on_stack: &Cell<TrapFrame>, through: u64) {
    clock::count_user_time();
    let user = UserContext::of(on_stack);
    user.change(|frame| frame.esr = read_register!("esr_el1"));
    if through == slot::FROM_PROGRAM && user.frame().class() == class::SYSTEM_CALL {
        user.change(|frame| (frame.number, frame.old_x0) = (frame.x[8], frame.x[0]));
        kernel_trap(user, Trap::SystemCall); // `trap`, in kernel/src/trap.rs
    } else {
        exception::from_program(user, through);
    }
}
