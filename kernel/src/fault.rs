//! Exceptions. The CPU has refused an instruction, and the kernel decides what that means: a page
//! to supply, a signal for the program, a failed user copy, or a bug of its own.

use abi::frame::{TrapFrame, vector};
use linux_raw_sys::general::*;
use x86_64::{VirtAddr, registers::rflags::RFlags, structures::idt::PageFaultErrorCode};

use crate::arch::{backtrace, cpu, fpu::FpuState, quirk, uaccess};
use crate::memory::{Access, Refusal};
use crate::process::{current, exit};
use crate::signal::{self, SigInfo};
use crate::{panic, trace, trap};

pub fn exception(frame: &mut TrapFrame) {
    if frame.vector == vector::PAGE_FAULT {
        page_fault(frame);
    } else if frame.is_from_ring3() {
        send_signal(frame, signal_for(frame));
    } else {
        fix_up(frame); // vector registers from a signal frame can be nonsense, which is #GP
    }
}

/// The signal that Linux sends for each exception.
fn signal_for(frame: &TrapFrame) -> SigInfo {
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

fn page_fault(frame: &mut TrapFrame) {
    let (address, access) = (cpu::cr2(), access(frame));
    // In the kernel, only the user copies are allowed to fault.
    if !frame.is_from_ring3() && (access == Access::Execute || !uaccess::is_allowed(frame.rflags)) {
        kernel_bug(frame);
    }
    if quirk::is_iretq_fault(frame) {
        trap::request_work(); // the new RIP has to be checked
        return if quirk::run_iretq(frame) { trace::emulated() } else { general_protection(frame) };
    }

    let thread = current();
    let outcome = thread.process.memory().lock().resolve_fault(address, access);
    match outcome {
        Ok(served) => {
            // RIP still points at the instruction, so it runs again, and never knows.
            thread.usage.lock().faults += 1;
            return trace::page_served(served);
        }
        Err(Refusal::OutOfMemory) => exit::kill_for_memory(&thread.process, frame.is_from_ring3()),
        Err(refusal) if frame.is_from_ring3() => {
            send_signal(frame, signal_for_page(refusal, address))
        }
        Err(_) => {}
    }
    if !frame.is_from_ring3() {
        fix_up(frame);
    }
}

fn signal_for_page(refusal: Refusal, address: u64) -> SigInfo {
    match refusal {
        Refusal::NoMapping => SigInfo::fault(SIGSEGV, SEGV_MAPERR, address),
        Refusal::Forbidden => SigInfo::fault(SIGSEGV, SEGV_ACCERR, address),
        Refusal::PastEndOfFile | Refusal::OutOfMemory => {
            SigInfo::fault(SIGBUS, BUS_ADRERR, address)
        }
    }
}

/// An instruction of the kernel's has failed. If the exception table expected that, go on where it says.
fn fix_up(frame: &mut TrapFrame) {
    frame.rip = uaccess::find_fixup(frame.rip).unwrap_or_else(|| kernel_bug(frame));
    trace::fixup(frame.rip);
}

fn access(frame: &TrapFrame) -> Access {
    let error = PageFaultErrorCode::from_bits_retain(frame.error_code);
    if error.contains(PageFaultErrorCode::INSTRUCTION_FETCH) {
        Access::Execute
    } else if error.contains(PageFaultErrorCode::CAUSED_BY_WRITE) {
        Access::Write
    } else {
        Access::Read
    }
}

fn send_signal(frame: &TrapFrame, info: SigInfo) {
    let cr2 = if frame.vector == vector::PAGE_FAULT { info.address() } else { 0 };
    current().signals.last_fault.set([frame.error_code, frame.vector, cr2]);
    signal::force(info);
}

/// A program can ask for any RIP, through sigaction, sigreturn or an ELF header. With one that is
/// not canonical, `iretq` itself would fault, in ring 0. So charge the fault to the program now.
#[inline(always)]
pub fn check_return_address(frame: &TrapFrame) {
    if VirtAddr::try_new(frame.rip).is_err() {
        general_protection(frame);
    }
}

fn general_protection(frame: &TrapFrame) {
    let fault = TrapFrame { vector: vector::GENERAL_PROTECTION, error_code: 0, ..*frame };
    send_signal(&fault, signal_for(&fault));
}

pub fn kernel_bug(frame: &TrapFrame) -> ! {
    panic::blame(frame);
    let address = cpu::cr2();
    match frame.vector {
        vector::DOUBLE_FAULT if backtrace::is_stack_overflow(address) => {
            panic!("the kernel's stack overflowed")
        }
        vector::DOUBLE_FAULT => {
            panic!("double fault: the CPU could not deliver an exception. Is RSP a kernel stack?")
        }
        vector::PAGE_FAULT => panic!(
            "page fault in ring 0, at address {address:#x}: {:?}",
            PageFaultErrorCode::from_bits_retain(frame.error_code)
        ),
        number => panic!("exception {number}, error code {:#x}", frame.error_code),
    }
}
