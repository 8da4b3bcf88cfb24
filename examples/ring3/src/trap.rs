//! Every entry to the kernel arrives here: system calls, interrupts and exceptions.

use x86_64::registers::control::Cr2;

use crate::entry::TrapFrame;
use crate::{idt, println, scheduler, table, timer, uaccess};

/// entry.s calls this with interrupts off. When it returns, the registers are loaded from `frame`.
pub extern "C" fn trap(frame: &mut TrapFrame) {
    match frame.vector {
        idt::SYSTEM_CALL => table::dispatch(frame),
        idt::TIMER => {
            // The kernel never turns interrupts on, so the timer has interrupted a program.
            timer::end_of_interrupt();
            scheduler::preempt(frame)
        }
        idt::SPURIOUS => {} // an interrupt that went away before the CPU took it
        _ if frame.cs & 3 == 3 => user_exception(frame),
        _ => kernel_exception(frame),
    }
}

/// The program did something that ring 3 may not do. Linux would send it a signal.
fn user_exception(frame: &TrapFrame) -> ! {
    report(frame);
    scheduler::end_current(format_args!("was killed"))
}

fn kernel_exception(frame: &mut TrapFrame) {
    // One fault is expected: a copy that uses a program's bad pointer.
    if let Some(resume_at) = uaccess::fixup(frame.rip) {
        frame.rip = resume_at;
        return;
    }
    report(frame);
    panic!("an exception in the kernel");
}

fn report(frame: &TrapFrame) {
    let (name, ring) = (idt::exception_name(frame.vector), frame.cs & 3);
    println!(
        "[kernel] {name} (vector {}) in ring {ring} at {:#x}, error code {:#x}",
        frame.vector, frame.rip, frame.error_code
    );
    if frame.vector == idt::PAGE_FAULT {
        println!("[kernel] the address was {:#x}", Cr2::read_raw());
    }
}
