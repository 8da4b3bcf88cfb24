//! Signals are to a program what interrupts are to the kernel. Sending one only leaves a note; the
//! thread acts on it when it is next on its way back to ring 3.

pub mod alarm;
mod deliver;
pub mod frame;
mod pending;
mod send;

pub use deliver::{NO_CALL, Restart, deliver, restart_with, take, wait_while_stopped};
pub use pending::SigInfo;
pub use send::{
    discard, find_taker, force, hang_up, is_orphaned, send, send_to_self, send_to_thread,
};

use alloc::vec::Vec;
use core::cell::Cell;
use linux_raw_sys::general::*;

use crate::arch::sync::Lock;
use crate::process::Thread;
use crate::trap;
use pending::Pending;

/// One bit for each signal, from 1 to 64.
pub type SigSet = u64;

pub const fn bit(number: u32) -> SigSet {
    1 << (number - 1)
}

pub const UNCATCHABLE: SigSet = bit(SIGKILL) | bit(SIGSTOP);
// By default a signal kills, but for these.
const IGNORED_BY_DEFAULT: SigSet = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
const STOP_BY_DEFAULT: SigSet = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);

/// The two handlers that are not addresses: SIG_DFL and SIG_IGN.
pub const DEFAULT: u64 = 0;
pub const IGNORE: u64 = 1;

/// The kernel's `struct sigaction`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    /// Where the handler returns to: code in the C library that calls sigreturn.
    pub restorer: u64,
    pub mask: SigSet,
}

impl Action {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag as u64 != 0
    }

    pub fn ignores(&self, number: u32) -> bool {
        self.handler == IGNORE || (self.handler == DEFAULT && bit(number) & IGNORED_BY_DEFAULT != 0)
    }

    fn stops(&self, number: u32) -> bool {
        self.handler == DEFAULT && bit(number) & STOP_BY_DEFAULT != 0
    }
}

/// `stack_t`: another stack for handlers, so that a program can catch an overflow of its own.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AltStack {
    pub base: u64,
    pub flags: u32,
    pub padding: u32,
    pub size: u64,
}

#[derive(Default)]
pub struct ProcessSignals {
    /// By number. Those past the end have never been set. Room for all is charged at fork.
    actions: Lock<Vec<Action>>,
    /// Any one thread may take these.
    pub pending: Lock<Pending>,
    pub is_stopped: Cell<bool>,
    pub alarms: [Cell<alarm::Alarm>; 3],
}

#[derive(Default)]
pub struct ThreadSignals {
    pub pending: Lock<Pending>,
    blocked: Cell<SigSet>,
    /// The mask to go back to, after a call such as sigsuspend that waits under another.
    pub saved_mask: Cell<Option<SigSet>>,
    /// What sigtimedwait is waiting for.
    pub awaited: Cell<SigSet>,
    /// This thread has been chosen to look at what is pending.
    alerted: Cell<bool>,
    pub alt_stack: Cell<AltStack>,
    /// The error code, vector and CR2 of the last exception that became a signal.
    pub last_fault: Cell<[u64; 3]>,
}

impl ProcessSignals {
    pub fn fork(&self) -> ProcessSignals {
        ProcessSignals {
            actions: Lock::new(self.actions.lock().clone()),
            ..ProcessSignals::default()
        }
    }

    pub fn action(&self, number: u32) -> Action {
        self.actions.lock().get(number as usize).copied().unwrap_or_default()
    }

    pub fn set_action(&self, number: u32, action: Action) {
        let mut actions = self.actions.lock();
        if actions.len() <= number as usize {
            let more = number as usize + 1 - actions.len();
            actions.reserve_exact(more);
            actions.resize(number as usize + 1, Action::default());
        }
        actions[number as usize] = action;
    }
}

impl ThreadSignals {
    /// Two threads in one memory can't share a stack, so a new thread gets no alternate one.
    pub fn fork(&self, keep_alt_stack: bool) -> ThreadSignals {
        let alt_stack = if keep_alt_stack { self.alt_stack.clone() } else { Cell::default() };
        ThreadSignals { blocked: self.blocked.clone(), alt_stack, ..ThreadSignals::default() }
    }

    pub fn blocked(&self) -> SigSet {
        self.blocked.get()
    }
}

pub fn pending_for(thread: &Thread) -> SigSet {
    thread.signals.pending.lock().set() | thread.process.signals.pending.lock().set()
}

/// Has it anything to see to before it goes back to ring 3?
pub fn concerns(thread: &Thread) -> bool {
    let ThreadSignals { alerted, saved_mask, .. } = &thread.signals;
    alerted.get()
        || saved_mask.get().is_some()
        || thread.dying.get().is_some()
        || thread.process.signals.is_stopped.get()
        || thread.tracee.is_traced()
}

/// Should this thread cut a wait short?
pub fn interrupts(thread: &Thread) -> bool {
    let has_signal =
        thread.signals.alerted.get() && pending_for(thread) & !thread.signals.blocked() != 0;
    let has_signal = has_signal || thread.tracee.must_stop.get();
    if has_signal {
        trap::request_work();
    }
    has_signal || thread.dying.get().is_some()
}

#[inline(always)]
pub fn set_mask(thread: &Thread, mask: SigSet) {
    thread.signals.blocked.set(mask & !UNCATCHABLE);
    let pending = pending_for(thread);
    if pending & !mask != 0 {
        thread.signals.alerted.set(true);
        trap::request_work();
    }
    if pending & mask != 0 {
        find_taker(&thread.process);
    }
}

/// Blocks `mask` until this call returns, or until the frame of a handler has been built.
pub fn set_mask_for_call(thread: &Thread, mask: SigSet) {
    thread.signals.saved_mask.set(Some(thread.signals.blocked()));
    set_mask(thread, mask);
    trap::request_work();
}

#[inline(always)]
pub fn restore_mask(thread: &Thread) {
    if let Some(mask) = thread.signals.saved_mask.take() {
        set_mask(thread, mask);
    }
}

/// After execve the handlers' code is gone. What was ignored stays ignored.
pub fn reset_handlers(thread: &Thread) {
    for action in thread.process.signals.actions.lock().iter_mut() {
        let handler = if action.handler == IGNORE { IGNORE } else { DEFAULT };
        *action = Action { handler, ..Action::default() };
    }
    thread.signals.alt_stack.take();
    thread.restart.lock().take();
}
