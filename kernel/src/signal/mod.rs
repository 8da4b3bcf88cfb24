//! Signals are to a program what interrupts are to the kernel. Sending one only marks it as pending; the
//! thread acts on it before its next return to user mode.

pub mod alarm;
pub mod debugger;
mod deliver;
mod family;
mod send;

pub use crate::process::signal_state::{DEFAULT, IGNORE, bit};
pub use arch::signal::{Action, AltStack, SigInfo, SigSet};
pub use deliver::{deliver, restart_with, return_from_handler, set_alt_stack, take};
pub use family::{announce_exit, hang_up, is_orphaned, release_exit_hold};
pub use send::{discard, force, from_caller, send, send_to_self, send_to_thread};

use linux_raw_sys::general::*;

use crate::process::Thread;
use crate::sched::scheduler;

pub const UNCATCHABLE: SigSet = bit(SIGKILL) | bit(SIGSTOP);
// By default a signal kills, but for these.
const IGNORED_BY_DEFAULT: SigSet = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
const STOP_BY_DEFAULT: SigSet = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);

pub fn ignores(action: Action, number: u32) -> bool {
    action.handler == IGNORE || (action.handler == DEFAULT && bit(number) & IGNORED_BY_DEFAULT != 0)
}

fn stops(action: Action, number: u32) -> bool {
    action.handler == DEFAULT && bit(number) & STOP_BY_DEFAULT != 0
}

pub fn pending_for(thread: &Thread) -> SigSet {
    thread.signals.pending.set() | thread.process.signals.pending.set()
}

/// Tells the thread's task whether there is a signal that it would take now.
fn look_at_pending(thread: &Thread) {
    thread.has_signal.set(pending_for(thread) & !thread.signals.blocked.get() != 0);
    if thread.has_signal.get() {
        scheduler::request_work();
    }
}

pub fn set_mask(thread: &Thread, mask: SigSet) {
    thread.signals.blocked.set(mask & !UNCATCHABLE);
    look_at_pending(thread);
    if thread.process.signals.pending.set() & mask != 0 {
        send::find_taker(&thread.process);
    }
}

/// Blocks `mask` until this call returns, or until the frame of a handler has been built.
pub fn set_mask_for_call(thread: &Thread, mask: SigSet) {
    thread.signals.saved_mask.set(Some(thread.signals.blocked.get()));
    set_mask(thread, mask);
    scheduler::request_work();
}

pub fn restore_mask(thread: &Thread) {
    if let Some(mask) = thread.signals.saved_mask.take() {
        set_mask(thread, mask);
    }
}
