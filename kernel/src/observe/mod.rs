//! Everything that observes a program's crossings: `ringside trace`, `ringside crash`, `--schedule` and ptrace. The kernel
//! works the same without them, so on a first reading, take these functions to do nothing.

mod look;
pub mod record;
pub mod snapshot;
mod stepping;
mod waits;

use arch::{Trap, UserContext, irq};

use crate::{fs::ext3, linux::ptrace, process::Thread, sched::seeded, trace};

/// A program has entered the kernel. Returns true if nothing is left to do for this entry: a debugger has answered the
/// system call itself, or the program was only stopped in order to observe it.
pub fn enter(user: &UserContext, cause: Trap) -> bool {
    if !trace::are_crossings_observed() {
        return false;
    }
    match cause {
        Trap::SystemCall => enter_by_call(user),
        _ => enter_by_exception_or_interrupt(user, cause),
    }
}

#[cold]
fn enter_by_call(user: &UserContext) -> bool {
    stepping::enter(user);
    seeded::enter_by_call(user);
    record::call_begins(user);
    seeded::charge_call();
    ext3::commit_before_call();
    let is_to_be_made = ptrace::call_begins();
    !is_to_be_made
}

#[cold]
fn enter_by_exception_or_interrupt(user: &UserContext, cause: Trap) -> bool {
    if seeded::is_false_alarm(user, cause) {
        return true;
    }
    if let (Some(last), Trap::Fault(_)) = (stepping::enter(user), cause) {
        ext3::commit_store();
        record::step(user, cause, last);
        return true;
    }
    record::enter_by(user, cause);
    // So that the host hears of a long run while it goes on.
    if matches!(cause, Trap::Interrupt(irq::TIMER)) {
        trace::flush();
    }
    false
}

/// A tracer must see a call's result before a signal can change it.
pub fn before_signals(thread: &Thread) {
    if trace::are_crossings_observed() {
        record::result(thread);
        ptrace::before_return(thread);
    }
}

/// The last thing before a return to user mode. An observer that needs this call asks for it with `request_work`, so
/// that a plain system call pays nothing for it.
pub fn leave(user: &UserContext) {
    if trace::are_crossings_observed() {
        record::leave(user);
        seeded::leave(user);
        stepping::leave(user);
    }
}
