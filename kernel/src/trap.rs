//! The three ways into the kernel, and the one way out.
//!
//! | way in      | who causes it               | when                         |
//! |-------------|-----------------------------|------------------------------|
//! | system call | the program, on purpose     | at a `syscall` instruction   |
//! | exception   | the program, by accident    | at the faulting instruction  |
//! | interrupt   | the timer, or a device      | between any two instructions |
//!
//! arch/entry.s has saved the registers in `frame`, and will load them back from there. So changing
//! the frame changes what the program sees next.

use abi::frame::{TrapFrame, vector};

use crate::arch::entry::{can_sysret, is_single_stepping};
use crate::arch::{apic, sync::Global};
use crate::linux::{ptrace, rseq};
use crate::process::{current, exit, scheduler, usage};
use crate::{fault, host, signal, syscall, timer, trace};

/// Is there anything to do before going back to ring 3? Almost always there isn't.
static WORK_PENDING: Global<bool> = Global::new(false);
/// Might a tracer, ours or a program's, want to hear of a system call?
static WATCHED: Global<bool> = Global::new(false);
static TIMER_RANG: Global<bool> = Global::new(false);
static HOST_SPOKE: Global<bool> = Global::new(false);

/// Returns whether the stub may leave by `sysretq`.
pub extern "C" fn system_call(frame: &mut TrapFrame) -> bool {
    usage::enter_kernel();
    if !WATCHED.get() || tell_watchers(frame) {
        frame.rax = syscall::dispatch(frame);
    }

    // Whatever changes more of the frame than RAX also asks for work.
    if WORK_PENDING.get() {
        finish_work(frame);
        can_sysret(frame)
    } else {
        !is_single_stepping(frame)
    }
}

pub extern "C" fn exception_or_interrupt(frame: &mut TrapFrame) {
    match frame.vector {
        // This can strike anywhere, even inside a lock, so touch nothing.
        vector::NMI => return,
        vector::DOUBLE_FAULT | vector::MACHINE_CHECK => fault::kernel_bug(frame),
        _ => {}
    }

    // Ring 0 gets here too: by a fault in a user copy, or by an interrupt while it idles.
    let from_ring3 = frame.is_from_ring3();
    if from_ring3 {
        usage::enter_kernel();
    }
    trace::enter(frame);
    if frame.vector < vector::FIRST_INTERRUPT {
        fault::exception(frame);
    } else {
        interrupt(frame.vector);
    }
    if from_ring3 {
        return_to_ring3(frame);
    }
}

/// Only acknowledges, and takes a note. `serve_interrupts` does the work.
fn interrupt(number: u64) {
    match number {
        vector::TIMER => TIMER_RANG.set(true),
        vector::CHANNEL => {
            host::acknowledge_interrupt();
            HOST_SPOKE.set(true);
        }
        _ => return, // spurious: the APIC expects no answer
    }
    apic::end_of_interrupt();
    request_work();
}

/// Returns whether the timer rang.
#[inline(always)]
pub fn serve_interrupts() -> bool {
    if HOST_SPOKE.take() {
        host::receive();
    }
    let rang = TIMER_RANG.take();
    if rang {
        timer::expire();
    }
    rang
}

/// Interrupts are off in the kernel, so a call that can run for seconds asks the devices itself.
/// Returns whether it should stop for a signal.
pub fn look_for_signals() -> bool {
    host::receive();
    timer::run_due_events();
    signal::interrupts(&current())
}

/// Makes the next return to ring 3 look for signals and such.
pub fn request_work() {
    WORK_PENDING.set(true);
}

pub fn return_to_ring3(frame: &mut TrapFrame) {
    if WORK_PENDING.get() {
        finish_work(frame);
    }
}

/// Here the kernel holds nothing on the thread's behalf, so this is where it is safe to run a signal
/// handler, to end the thread, or to give the CPU to another.
#[inline(never)]
fn finish_work(frame: &mut TrapFrame) {
    trace::result(frame);
    let thread = current();
    while WORK_PENDING.take() {
        let time_is_up = serve_interrupts();
        signal::deliver(&thread, frame);
        fault::check_return_address(frame);
        if let Some(wait_status) = thread.dying.get() {
            exit::finish_thread(thread, frame, wait_status);
        }
        if time_is_up {
            rseq::break_off(&thread, frame);
            scheduler::yield_cpu();
        }
    }
    trace::leave(frame);
}

pub fn watch_system_calls() {
    WATCHED.set(true);
}

/// Returns false if a tracer has answered the call itself.
#[cold]
#[inline(never)]
fn tell_watchers(frame: &mut TrapFrame) -> bool {
    trace::stub(frame);
    trace::enter(frame);
    ptrace::call_begins(frame)
}
