//! Where `trap_entry` comes to. This turns the CPU's vectors and error codes into a `Trap` for the
//! kernel, and deals by itself with what happens in ring 0.

use abi::trace::{Access, Event, Level};
use abi::x86_64::{TrapFrame, vector};
use alloc::boxed::Box;
use core::cell::Cell;
use linux_raw_sys::general::*;
use x86_64::{registers::rflags::RFlags, structures::idt::PageFaultErrorCode};

use super::{UserContext, cpu, entry, fpu::FpuState, inspect, irq, panic::kernel_bug, quirk};
use crate::kernel::{Trap, kernel_fault_in_copy, kernel_trap};
use crate::{clock, probe, signal::SigInfo, uaccess};

pub(super) extern "C" fn exception_or_interrupt(frame: &Cell<TrapFrame>) {
    match frame.get().vector {
        // This can strike anywhere, even inside a lock, so touch nothing.
        vector::NMI => {}
        vector::DOUBLE_FAULT | vector::MACHINE_CHECK => kernel_bug(&frame.get()),
        _ if frame.get().is_from_ring3() => from_ring3(UserContext::of(frame)),
        // SAFETY: `Context::user` reaches only a frame from ring 3, so nothing else can reach this one.
        _ => from_ring0(unsafe { &mut *frame.as_ptr() }),
    }
}

fn from_ring3(user: &UserContext) {
    clock::count_user_time();
    let trap = match user.frame().vector {
        vector::PAGE_FAULT if quirk::is_iretq_fault(user) => Trap::Emulate,
        vector::PAGE_FAULT => {
            Trap::PageFault { address: cpu::cr2(), access: access(&user.frame()) }
        }
        number if number >= vector::FIRST_INTERRUPT => Trap::Interrupt(number),
        _ => Trap::Fault(signal_for(&user.frame())),
    };
    kernel_trap(user, trap);
    entry::leave(user, false);
}

/// The signal that Linux sends for each exception.
pub(super) fn signal_for(frame: &TrapFrame) -> SigInfo {
    let (number, code, address) = match frame.vector {
        vector::DIVIDE_ERROR => (SIGFPE, FPE_INTDIV, frame.rip),
        vector::DEBUG if frame.rflags & RFlags::TRAP_FLAG.bits() != 0 => {
            (SIGTRAP, TRAP_TRACE, frame.rip)
        }
        vector::DEBUG => (SIGTRAP, TRAP_BRKPT, frame.rip),
        vector::BREAKPOINT => (SIGTRAP, SI_KERNEL, 0),
        vector::INVALID_OPCODE => (SIGILL, ILL_ILLOPN, frame.rip),
        vector::SEGMENT_NOT_PRESENT | vector::STACK_FAULT => (SIGBUS, SI_KERNEL, 0),
        vector::ALIGNMENT_CHECK => (SIGBUS, BUS_ADRALN, 0),
        vector::X87_ERROR | vector::SIMD_ERROR => (SIGFPE, float_error(frame.vector), frame.rip),
        // Mostly #GP, which is also how the CPU refuses a privileged instruction.
        _ => (SIGSEGV, SI_KERNEL, 0),
    };
    SigInfo::fault(number, code, address)
}

/// Both units keep six flags in this order, and six masks to match.
fn float_error(number: u64) -> u32 {
    let (x87, sse) = FpuState::current().unmasked_errors();
    let raised = if number == vector::X87_ERROR { x87 } else { sse };
    let codes = [FPE_FLTINV, FPE_FLTUND, FPE_FLTDIV, FPE_FLTOVF, FPE_FLTUND, FPE_FLTRES];
    *codes.get(raised.trailing_zeros() as usize).unwrap_or(&FPE_FLTUNK)
}

pub(super) fn access(frame: &TrapFrame) -> Access {
    let error = PageFaultErrorCode::from_bits_retain(frame.error_code);
    if error.contains(PageFaultErrorCode::INSTRUCTION_FETCH) {
        Access::Execute
    } else if error.contains(PageFaultErrorCode::CAUSED_BY_WRITE) {
        Access::Write
    } else {
        Access::Read
    }
}

/// Ring 0 is interrupted only while it idles, and may fault only in a user copy.
fn from_ring0(frame: &mut TrapFrame) {
    let address = cpu::cr2();
    probe::note(Level::Counts, || Event::Enter(Box::new(inspect::entry(frame, address))));
    match frame.vector {
        vector::FIRST_INTERRUPT.. => irq::end_wait(frame),
        vector::PAGE_FAULT if !is_user_copy(frame) => kernel_bug(frame),
        vector::PAGE_FAULT if kernel_fault_in_copy(address, access(frame)) => {}
        // #GP comes here too: vector registers from a signal frame can be nonsense.
        _ => fix_up(frame),
    }
}

/// Only a user copy lifts SMAP.
fn is_user_copy(frame: &TrapFrame) -> bool {
    let is_lifted = frame.rflags & RFlags::ALIGNMENT_CHECK.bits() != 0 || !cpu::has_smap();
    is_lifted && access(frame) != Access::Execute
}

/// An instruction of the kernel's has failed. If the exception table expected that, go on where it says.
fn fix_up(frame: &mut TrapFrame) {
    frame.rip = uaccess::find_fixup(frame.rip).unwrap_or_else(|| kernel_bug(frame));
    probe::note(Level::Counts, || Event::Fixup { resume_at: frame.rip });
}
