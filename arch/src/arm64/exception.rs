//! Turns the CPU's syndromes into a `Trap` for the kernel, and deals by itself with what happens at EL1.

use abi::arm64::{TrapFrame, abort, class, pstate, slot};
use abi::trace::{Access, Event, Level};
use alloc::boxed::Box;
use linux_raw_sys::general::*;

use super::{UserContext, emulate, gic, inspect, irq, panic::kernel_bug};
use crate::kernel::{Trap, kernel_fault_in_copy, kernel_trap};
use crate::{probe, signal::SigInfo, uaccess};

/// This has to come before anything that could fault, and so overwrite these registers.
fn read_the_reason(through: u64) -> (u64, u64, u64) {
    if through & slot::INTERRUPT != 0 {
        (0, 0, gic::acknowledge())
    } else {
        (read_register!("esr_el1"), read_register!("far_el1"), 0)
    }
}

pub(super) fn from_program(user: &UserContext, through: u64) {
    let reason = read_the_reason(through);
    user.change(|frame| (frame.esr, frame.far, frame.number) = reason);
    let trap = match page_fault(&user.frame()) {
        Some((address, access)) => Trap::PageFault { address, access },
        None if user.frame().is_interrupt() => Trap::Interrupt(user.frame().number),
        None if emulate::is_wanted(&user.frame()) => Trap::Emulate,
        None => Trap::Fault(signal_for(&user.frame())),
    };
    kernel_trap(user, trap);
}

/// The signal that Linux sends for each class of exception.
pub(super) fn signal_for(frame: &TrapFrame) -> SigInfo {
    let (number, code, address) = match frame.class() {
        class::BREAKPOINT => (SIGTRAP, TRAP_BRKPT, frame.pc),
        class::STEP => (SIGTRAP, TRAP_TRACE, frame.pc),
        class::PC_ALIGNMENT => (SIGBUS, BUS_ADRALN, frame.pc),
        class::SP_ALIGNMENT => (SIGBUS, BUS_ADRALN, frame.sp),
        class::DATA_ABORT if frame.esr & abort::STATUS == abort::ALIGNMENT => {
            (SIGBUS, BUS_ADRALN, untagged(frame.far))
        }
        class::DATA_ABORT | class::INSTRUCTION_ABORT => (SIGBUS, BUS_OBJERR, untagged(frame.far)),
        // At EL0, a privileged instruction is simply not an instruction.
        _ => (SIGILL, ILL_ILLOPC, frame.pc),
    };
    SigInfo::fault(number, code, address)
}

/// Is it an abort that the page table caused?
pub(super) fn page_fault(frame: &TrapFrame) -> Option<(u64, Access)> {
    // Cleaning a line of the cache counts as a write, but needs only the right to read.
    let is_write = frame.esr & (abort::WRITE | abort::CACHE_MAINTENANCE) == abort::WRITE;
    let access = match frame.class() {
        class::INSTRUCTION_ABORT | class::KERNEL_INSTRUCTION_ABORT => Access::Execute,
        class::DATA_ABORT | class::KERNEL_DATA_ABORT if is_write => Access::Write,
        class::DATA_ABORT | class::KERNEL_DATA_ABORT => Access::Read,
        _ => return None,
    };
    matches!(frame.esr & abort::STATUS & !3, abort::TRANSLATION | abort::PERMISSION)
        .then_some((untagged(frame.far), access))
}

/// The CPU ignores the top byte of a program's address, which the program may use as it likes.
pub(super) fn untagged(address: u64) -> u64 {
    address & ((address << 8) as i64 >> 8) as u64
}

/// EL1 is interrupted only while it idles, and may fault only in a user copy, which is what lifts PAN.
pub(super) extern "C" fn from_kernel(frame: &mut TrapFrame, through: u64) {
    (frame.esr, frame.far, frame.number) = read_the_reason(through);
    probe::note(Level::Counts, || Event::Enter(Box::new(inspect::entry(frame))));
    let is_user_copy = frame.pstate & pstate::PAN == 0 && frame.class() == class::KERNEL_DATA_ABORT;
    match page_fault(frame) {
        None if frame.is_interrupt() => irq::end_wait(frame),
        Some((address, access)) if is_user_copy => {
            if !kernel_fault_in_copy(address, access) {
                fix_up(frame);
            }
        }
        _ => kernel_bug(frame),
    }
}

/// An instruction of the kernel's has failed. If the exception table expected that, go on where it says.
fn fix_up(frame: &mut TrapFrame) {
    frame.pc = uaccess::find_fixup(frame.pc).unwrap_or_else(|| kernel_bug(frame));
    probe::note(Level::Counts, || Event::Fixup { resume_at: frame.pc });
}
