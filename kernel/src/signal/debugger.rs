//! `ringside debug` attaches gdb to the whole machine, so gdb knows nothing of signals. To let it see a crash,
//! the program goes back once more to where it was, the host puts a breakpoint there, and it dies afterwards.

use abi::channel::ToHost;
use arch::{UserContext, sync::Global};
use linux_raw_sys::general::*;

use super::SigInfo;
use crate::process::{PROGRAM, Pid, Thread};
use crate::{host, sched::WaitQueue};

static IS_ATTACHED: Global<bool> = Global::new(false);
/// The thread that has been shown, and the signal that it owes its death to.
static SHOWN: Global<Option<(Pid, u32)>> = Global::new(None);
static IS_READY: Global<bool> = Global::new(false);
static READY: WaitQueue = WaitQueue::new();

pub fn attach() {
    IS_ATTACHED.set(true);
}

pub fn is_awaited() -> bool {
    READY.is_awaited()
}

pub fn is_ready() {
    IS_READY.set(true);
    READY.wake_all();
}

/// gdb has the symbols of the first program only.
pub fn wants(thread: &Thread, number: u32) -> bool {
    let is_a_crash = matches!(number, SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGABRT | SIGSYS);
    is_a_crash && thread.process.pid == PROGRAM && IS_ATTACHED.take()
}

pub fn show(thread: &Thread, user: &UserContext, info: &SigInfo) {
    SHOWN.set(Some((thread.tid(), info.number)));
    // A fault will happen again by itself. After abort, a single step brings the thread back here.
    if info.code <= 0 || user.is_in_call() {
        user.set_stepping(true);
    }
    IS_READY.set(false);
    host::send(&ToHost::Crashed { signal: info.number, pc: user.pc() }, &[]);
    while !IS_READY.get() && !thread.is_dying() {
        READY.wait_through_signals();
    }
}

pub fn owed_death(thread: &Thread) -> Option<u32> {
    SHOWN.get().filter(|(tid, _)| *tid == thread.tid()).map(|(_, number)| number)
}
