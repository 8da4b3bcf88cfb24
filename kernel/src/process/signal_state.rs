//! What a process and a thread remember about signals. signal/ is what acts on it.

use alloc::{rc::Rc, vec::Vec};
use arch::signal::{Action, AltStack, SigSet};
use arch::sync::Lock;
use core::cell::Cell;

use super::signal_quota::CountedPending;
use crate::sched::timer::Timer;

/// The two handlers that are not addresses: SIG_DFL and SIG_IGN.
pub const DEFAULT: u64 = 0;
pub const IGNORE: u64 = 1;

pub const fn bit(number: u32) -> SigSet {
    1 << (number - 1)
}

#[derive(Default)]
pub struct ProcessSignals {
    /// By number. Those past the end have never been set. Room for all is charged at fork.
    actions: Rc<Lock<Vec<Action>>>,
    /// Any one thread may take these.
    pub pending: CountedPending,
    pub is_stopped: Cell<bool>,
    /// On real time, user time and CPU time.
    pub alarms: [Cell<Alarm>; 3],
}

#[derive(Default)]
pub struct ThreadSignals {
    pub pending: CountedPending,
    /// `signal::set_mask` changes this, since a signal may be waiting for that.
    pub blocked: Cell<SigSet>,
    /// The mask to go back to, after a call such as sigsuspend that waits under another.
    pub saved_mask: Cell<Option<SigSet>>,
    /// What sigtimedwait is waiting for.
    pub awaited: Cell<SigSet>,
    pub alt_stack: Cell<AltStack>,
}

#[derive(Clone, Copy, Default)]
pub struct Alarm {
    /// On its own clock. 0 if it is off.
    pub due: u64,
    pub interval: u64,
    /// Only real time needs one.
    pub timer: Option<Timer>,
}

impl ProcessSignals {
    pub fn fork(&self, shares_actions: bool) -> ProcessSignals {
        let actions = match shares_actions {
            true => self.actions.clone(),
            false => Rc::new(Lock::new(self.actions.lock().clone())),
        };
        let (pending, is_stopped, alarms) = Default::default();
        ProcessSignals { actions, pending, is_stopped, alarms }
    }

    pub fn shares_actions(&self) -> bool {
        Rc::strong_count(&self.actions) > 1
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

    /// After execve the handlers' code is gone. What was ignored stays ignored.
    pub fn reset_handlers(&self) {
        for action in self.actions.lock().iter_mut() {
            let handler = if action.handler == IGNORE { IGNORE } else { DEFAULT };
            *action = Action { handler, ..Action::default() };
        }
    }
}

impl ThreadSignals {
    /// Two threads in one memory can't share a stack, so a new thread gets no alternate one.
    pub fn fork(&self, keep_alt_stack: bool) -> ThreadSignals {
        let alt_stack = if keep_alt_stack { self.alt_stack.clone() } else { Cell::default() };
        ThreadSignals { blocked: self.blocked.clone(), alt_stack, ..ThreadSignals::default() }
    }
}
