//! The moments at which linux/ has a part to play, for ptrace, restartable sequences and robust locks.
//! It lies above, so it is known here only by these types.

use alloc::rc::Rc;
use arch::{UserContext, signal::SigInfo, sync::Global};
use spin::Once;

use super::wait::{Children, Report};
use super::{Pid, Process, Thread};

pub struct Hooks {
    /// Only once anyone is watching. Returns false if the call is not to be made after all.
    pub call_begins: fn(&UserContext) -> bool,

    // These three are only for a thread that is traced.
    pub before_return: fn(&Thread, &UserContext),
    /// Returns the signal to act on instead, if any.
    pub sees_signal: fn(&Thread, &UserContext, SigInfo) -> Option<SigInfo>,
    pub stops_by_signal: fn(&Thread, &UserContext, u32),

    /// A signal handler or another thread is about to run.
    pub interrupted: fn(&Thread, &UserContext),
    /// With the new thread, and clone's flags.
    pub cloned: fn(&UserContext, &Rc<Thread>, u32),
    /// With the id of the child, which has given the memory back.
    pub vfork_done: fn(&UserContext, Pid),
    /// By exit or by execve.
    pub leaves_memory: fn(&Thread),
    /// With the id that the thread had before.
    pub executed: fn(&UserContext, Pid),
    /// With its wait status.
    pub thread_ends: fn(&Rc<Thread>, &UserContext, u32),
    pub process_ends: fn(&Process),
    /// For wait4, with its options. The outer None means that the process has no such tracee to wait for.
    pub tracee_news: fn(&Process, Children, u32) -> Option<Option<Report>>,
}

static HOOKS: Once<Hooks> = Once::new();
/// Might a tracer, the host's or a program's, want to hear of each crossing?
static IS_WATCHED: Global<bool> = Global::new(false);

pub fn set(hooks: Hooks) {
    HOOKS.call_once(|| hooks);
}

pub fn get() -> &'static Hooks {
    HOOKS.get().expect("set at boot")
}

pub fn start_watching() {
    IS_WATCHED.set(true);
}

pub fn is_anyone_watching() -> bool {
    IS_WATCHED.get()
}
