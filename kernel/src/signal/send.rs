//! Sending a signal: note it as pending, and wake a thread to act on it.

use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::family::{is_orphaned, tell_parent};
use super::{Action, IGNORE, STOP_BY_DEFAULT, SigInfo, SigSet, bit, ignores, stops};
use crate::process::{INIT, Process, Thread, current, exit, wait};
use crate::{sched::scheduler, trace};

pub fn from_caller(number: u32, code: i32) -> SigInfo {
    let process = &current().process;
    SigInfo::sent_by(number, code, process.pid, process.credentials.get().user.real)
}

/// Returns false if the signal found no room in the queue.
pub fn send(process: &Process, info: SigInfo) -> bool {
    let Some(first) = process.threads.lock().first().cloned() else { return true };
    if acts_at_once(&first, &info) {
        return true;
    }
    let (uid, limit) = quota(process);
    let queued = process.signals.pending.add(info, uid, limit);
    find_taker(process);
    queued
}

pub fn send_to_thread(thread: &Rc<Thread>, info: SigInfo) -> bool {
    if acts_at_once(thread, &info) {
        return true;
    }
    let (uid, limit) = quota(&thread.process);
    let queued = thread.signals.pending.add(info, uid, limit);
    if takes(thread) & bit(info.number) != 0 {
        alert(thread);
    }
    queued
}

fn quota(receiver: &Process) -> (u32, u64) {
    (receiver.credentials.get().user.real, receiver.limits.soft(RLIMIT_SIGPENDING))
}

/// For SIGPIPE and the like, which a call earns for its own thread.
pub fn send_to_self(number: u32) {
    send_to_thread(&current(), from_caller(number, SI_USER as i32));
}

/// For a fault. Blocking or ignoring that would only run the instruction again, so it kills instead.
pub fn force(info: SigInfo) {
    let thread = current();
    let signals = &thread.process.signals;
    if thread.signals.blocked.get() & bit(info.number) != 0
        || signals.action(info.number).handler == IGNORE
    {
        signals.set_action(info.number, Action::default());
        thread.signals.blocked.set(thread.signals.blocked.get() & !bit(info.number));
    }
    send_to_thread(&thread, info);
}

/// Does what needs no help from the target. Returns whether that was all.
fn acts_at_once(thread: &Thread, info: &SigInfo) -> bool {
    let (process, number) = (&thread.process, info.number);
    if process.pid == INIT {
        return true;
    }
    if number == SIGKILL {
        exit::end_process(process, SIGKILL);
        return true;
    }
    if number == SIGCONT {
        discard(process, STOP_BY_DEFAULT);
        resume(process);
    } else if bit(number) & STOP_BY_DEFAULT != 0 {
        discard(process, bit(SIGCONT));
    }

    // The action may change before a blocked signal is let through, and a tracer sees them all.
    if thread.signals.blocked.get() & bit(number) != 0 || thread.is_traced() {
        return false;
    }
    let action = process.signals.action(number);
    if !stops(action, number) && !ignores(action, number) {
        return false;
    }
    trace::signal_spent(thread.tid(), info);
    if stops(action, number) {
        stop(process, number);
    }
    true
}

/// Picks a thread for each signal that is pending for the whole process: the first that will have it.
pub(super) fn find_taker(process: &Process) {
    let mut unclaimed = process.signals.pending.set();
    for thread in process.threads.lock().iter() {
        if unclaimed == 0 {
            break;
        }
        if unclaimed & takes(thread) != 0 && !thread.is_dying() {
            // A ptrace stop may never end, so the next thread is woken as well.
            if !thread.is_in_ptrace_stop.get() {
                unclaimed &= !takes(thread);
            }
            alert(thread);
        }
    }
}

fn takes(thread: &Thread) -> SigSet {
    !thread.signals.blocked.get() | thread.signals.awaited.get()
}

fn alert(thread: &Rc<Thread>) {
    super::look_at_pending(thread);
    scheduler::wake(thread);
}

pub fn discard(process: &Process, unwanted: SigSet) {
    process.signals.pending.discard(unwanted);
    for thread in process.threads.lock().iter() {
        thread.signals.pending.discard(unwanted);
    }
}

pub(super) fn stop(process: &Process, number: u32) {
    // The terminal's stop signals spare a group that no shell is there to continue.
    let spared = number != SIGSTOP && is_orphaned(process.group());
    if !spared && process.exit_status.get().is_none() && !process.signals.is_stopped.replace(true) {
        tell_parent(process, wait::stopped_by(number));
        scheduler::request_work();
    }
}

fn resume(process: &Process) {
    if process.signals.is_stopped.replace(false) {
        process.threads.lock().iter().for_each(scheduler::wake);
        tell_parent(process, wait::CONTINUED);
    }
}
