//! The three ways into the kernel, and the one way out.
//!
//! | way in      | who causes it               | when                         |
//! |-------------|-----------------------------|------------------------------|
//! | system call | the program, on purpose     | at a special instruction     |
//! | exception   | the program, by accident    | at the faulting instruction  |
//! | interrupt   | the timer, or a device      | between any two instructions |
//!
//! arch has saved the program's registers in `user`, and will load them back from there.

use abi::errno::ENOSYS;
use alloc::rc::Rc;
use arch::{Trap, UserContext, irq, sync::Global};

use crate::linux::{ptrace, rseq};
use crate::process::{Thread, current, exit};
use crate::sched::scheduler::{self, request_work};
use crate::sched::{seeded, timer};
use crate::{fault, fs::ext3, host, init, signal, stepping, table, trace, watch};

static TIMER_RANG: Global<bool> = Global::new(false);
static HOST_SPOKE: Global<bool> = Global::new(false);

pub fn system_call(user: &UserContext) {
    if !trace::are_crossings_observed() || tell_watchers(user) {
        let result = dispatch(user);
        user.set_result(result);
    }
    // Almost always there is none.
    if scheduler::has_work() {
        finish_work(user, None);
    }
}

/// A program names a service by number, never by address, so it can reach only what the table lists.
fn dispatch(user: &UserContext) -> u64 {
    // Unsigned, so that one comparison rules out negative numbers too. Linux reads only 32 bits.
    let number = user.number() as u32 as usize;
    if number >= table::HANDLERS.len() {
        return ENOSYS.to_register();
    }
    table::HANDLERS[number](user)
}

pub fn exception_or_interrupt(user: &UserContext, trap: Trap) {
    if trace::are_crossings_observed() && was_only_for_watchers(user, trap) {
        return;
    }
    watch::enter_by(user, trap);
    match trap {
        Trap::PageFault { address, access } => {
            let wakeups = current().wakeups.get();
            fault::page_fault(user, address, access);
            // If it waited for a disk, others have run.
            if current().wakeups.get() != wakeups {
                rseq::abort_sequence(&current());
            }
        }
        Trap::Fault(info) => fault::send_signal(user, info),
        Trap::Emulate => fault::emulate(user),
        Trap::Interrupt(number) => interrupt(number),
    }
    if scheduler::has_work() {
        finish_work(user, Some(&trap));
    }
}

/// Only acknowledges, and takes a note. `serve_interrupts` does the work.
fn interrupt(number: u64) {
    match number {
        irq::TIMER => TIMER_RANG.set(true),
        irq::CHANNEL => {
            host::acknowledge_interrupt();
            HOST_SPOKE.set(true);
        }
        irq::DISK => ext3::disk_interrupt(),
        _ => return, // spurious: the interrupt controller expects no answer
    }
    irq::end_of_interrupt();
    request_work();
}

/// Returns whether the timer rang.
fn serve_interrupts() -> bool {
    if HOST_SPOKE.take() {
        host::receive(init::act_on_message);
    }
    let rang = TIMER_RANG.take();
    if rang {
        timer::expire();
    }
    rang
}

/// A new thread takes the same way out as any other.
pub fn first_return(user: &UserContext) {
    request_work();
    finish_work(user, None);
}

/// Here the kernel holds nothing on the thread's behalf, so this is where it is safe to run a signal
/// handler, to end the thread, or to give the CPU to another.
#[cold]
fn finish_work(user: &UserContext, came_by: Option<&Trap>) {
    watch::result(user);
    let thread = current();
    while scheduler::take_work() {
        let time_is_up = serve_interrupts();
        if time_is_up {
            signal::alarm::check_cpu_time(&thread.process);
            trace::flush();
        }
        if let Some(fatal) = signal::deliver(&thread, user) {
            watch::death(user, came_by, &fatal);
        }
        if let Err(info) = user.check_pc() {
            signal::force(info);
        }
        if let Some(wait_status) = thread.dying.get() {
            finish_thread(thread, wait_status);
        }
        if time_is_up {
            rseq::abort_sequence(&thread);
            scheduler::yield_cpu();
        }
    }
    watch::leave(user);
    seeded::leave(user);
    stepping::leave(user);
}

fn finish_thread(thread: Rc<Thread>, wait_status: u32) -> ! {
    ptrace::thread_ends(&thread, wait_status);
    let orphans = exit::release_thread(&thread, wait_status);
    signal::announce_exit(&thread.process, thread.tid(), orphans);
    drop(thread); // nothing on this stack will be dropped for us
    scheduler::leave_for_good()
}

/// What the CPU runs when no thread can. It halts, since only an interrupt can change that.
pub fn idle(_: &UserContext) {
    loop {
        serve_interrupts();
        if scheduler::is_anyone_ready() {
            watch::snapshot::no_longer_stuck();
            timer::start_time_slice();
            scheduler::block();
        } else {
            watch::snapshot::if_stuck();
            trace::flush();
            interrupt(seeded::wait_for_interrupt());
        }
    }
}

/// Returns false if a program's tracer has answered the call itself.
#[cold]
fn tell_watchers(user: &UserContext) -> bool {
    stepping::enter(user);
    seeded::enter_by_call(user);
    watch::call_begins(user);
    seeded::charge_call();
    ext3::commit_before_call();
    ptrace::call_begins()
}

/// `--schedule` and `ringside crash` stop a program for reasons of their own. Returns true if that is all this was.
#[cold]
fn was_only_for_watchers(user: &UserContext, trap: Trap) -> bool {
    if seeded::is_false_alarm(user, trap) {
        return true;
    }
    let (Some(last), Trap::Fault(_)) = (stepping::enter(user), trap) else {
        return false;
    };
    ext3::commit_store();
    watch::step(user, trap, last);
    finish_work(user, Some(&trap));
    true
}
