//! Exceptions and interrupts come here from `trap_entry`, in entry.s. One from ring 3 becomes a `Trap`, for the kernel's
//! trap.rs. One from ring 0 is handled here.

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
        // A non-maskable interrupt can strike anywhere, even while a lock is held, so touch nothing.
        vector::NMI => {}
        vector::DOUBLE_FAULT | vector::MACHINE_CHECK => kernel_bug(&frame.get()),
        _ if frame.get().is_from_ring3() => from_ring3(UserContext::of(frame)),
        // SAFETY: `Context::user` reaches only a frame from ring 3, so nothing else can reach this one.
        _ => from_ring0(unsafe { &mut *frame.as_ptr() }),
    }
}

fn from_ring3(user: &UserContext) {
    clock::count_user_time();
    let cause = match user.frame().vector {
        // A bug in QEMU 7.2, and no real page fault.
        vector::PAGE_FAULT if quirk::is_iretq_fault(user) => Trap::Emulate,
        // The CPU has left the address in CR2.
        vector::PAGE_FAULT => {
            Trap::PageFault { address: cpu::cr2(), access: access(&user.frame()) }
        }
        number if number >= vector::FIRST_INTERRUPT => Trap::Interrupt(number),
        _ => Trap::Fault(signal_for(&user.frame())),
    };
    kernel_trap(user, cause); // `trap`, in kernel/src/trap.rs
    entry::leave(user, false);
}

/// Ring 0 is interrupted only while it idles, and may fault only in a user copy.
fn from_ring0(frame: &mut TrapFrame) {
    let address = cpu::cr2();
    probe::note(Level::Counts, || Event::Enter(Box::new(inspect::entry(frame, address))));
    match frame.vector {
        vector::PAGE_FAULT => {
            if !is_user_copy(frame) {
                kernel_bug(frame);
            }
            // The page may be mapped, and only not present yet. Then the copy's instruction simply runs again.
            // The call is to `in_copy`, in kernel/src/fault.rs.
            let is_resolved = kernel_fault_in_copy(address, access(frame));
            if !is_resolved {
                fix_up(frame);
            }
        }
        number if number >= vector::FIRST_INTERRUPT => irq::end_wait(frame),
        // #GP is expected in one place: the vector registers in a signal frame can be nonsense.
        _ => fix_up(frame),
    }
}

/// SMAP forbids ring 0 to touch a program's pages unless the AC flag is set, and only a user copy sets it, with `stac`.
/// The flag's long name, ALIGNMENT_CHECK, is for the other meaning that it has in ring 3.
fn is_user_copy(frame: &TrapFrame) -> bool {
    let is_allowed = frame.rflags & RFlags::ALIGNMENT_CHECK.bits() != 0 || !cpu::has_smap();
    is_allowed && access(frame) != Access::Execute
}

/// An instruction of the kernel's has failed. If the exception table lists it, this changes the saved RIP, so that the
/// return from the exception goes to the fix-up code in uaccess.s and not back to the instruction.
fn fix_up(frame: &mut TrapFrame) {
    match uaccess::find_fixup(frame.rip) {
        Some(resume_at) => frame.rip = resume_at,
        None => kernel_bug(frame),
    }
    probe::note(Level::Counts, || Event::Fixup { resume_at: frame.rip });
}

/// What the instruction tried to do, from a page fault's error code.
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
