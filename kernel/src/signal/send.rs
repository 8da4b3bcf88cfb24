//! Sending a signal: note it as pending, and wake a thread to act on it.

use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::{Action, IGNORE, STOP_BY_DEFAULT, SigInfo, SigSet, bit};
use crate::process::{self, Process, Thread, current, exit, scheduler, wait};
use crate::{init, trace, trap};

/// Returns false if the signal found no room in the queue.
pub fn send(process: &Process, info: SigInfo) -> bool {
    let Some(first) = process.threads.lock().first().cloned() else { return true };
    if acts_at_once(&first, &info) {
        return true;
    }
    let queued = process.signals.pending.lock().add(info, process.limits.soft(RLIMIT_SIGPENDING));
    find_taker(process);
    queued
}

pub fn send_to_thread(thread: &Rc<Thread>, info: SigInfo) -> bool {
    if acts_at_once(thread, &info) {
        return true;
    }
    let queued =
        thread.signals.pending.lock().add(info, thread.process.limits.soft(RLIMIT_SIGPENDING));
    if takes(thread) & bit(info.number) != 0 {
        alert(thread);
    }
    queued
}

/// For SIGPIPE and the like, which a call earns for its own thread.
pub fn send_to_self(number: u32) {
    send_to_thread(&current(), SigInfo::from_caller(number, SI_USER as i32));
}

/// Tells a process that whoever it was working for has gone, and lets it run if it was stopped.
pub fn hang_up(process: &Process) {
    send(process, SigInfo::from_kernel(SIGHUP));
    send(process, SigInfo::from_kernel(SIGCONT));
}

/// For a fault. Blocking or ignoring that would only run the instruction again, so it kills instead.
pub fn force(info: SigInfo) {
    let thread = current();
    let signals = &thread.process.signals;
    if thread.signals.blocked() & bit(info.number) != 0
        || signals.action(info.number).handler == IGNORE
    {
        signals.set_action(info.number, Action::default());
        thread.signals.blocked.set(thread.signals.blocked() & !bit(info.number));
    }
    send_to_thread(&thread, info);
}

/// Does what needs no help from the target. Returns whether that was all.
#[inline(always)]
fn acts_at_once(thread: &Thread, info: &SigInfo) -> bool {
    let (process, number) = (&thread.process, info.number);
    if process.pid == init::PID {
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
    if thread.signals.blocked() & bit(number) != 0 || thread.tracee.is_traced() {
        return false;
    }
    let action = process.signals.action(number);
    if !action.stops(number) && !action.ignores(number) {
        return false;
    }
    trace::signal_spent(thread.tid.get(), info);
    if action.stops(number) {
        stop(process, number);
    }
    true
}

/// Picks a thread for each signal that is pending for the whole process: the oldest that will have it.
#[inline]
pub fn find_taker(process: &Process) {
    let mut unclaimed = process.signals.pending.lock().set();
    for thread in process.threads.lock().iter() {
        if unclaimed & takes(thread) != 0 && thread.dying.get().is_none() {
            unclaimed &= !takes(thread);
            alert(thread);
        }
    }
}

fn takes(thread: &Thread) -> SigSet {
    !thread.signals.blocked() | thread.signals.awaited.get()
}

fn alert(thread: &Rc<Thread>) {
    thread.signals.alerted.set(true);
    scheduler::wake(thread);
    trap::request_work();
}

pub fn discard(process: &Process, unwanted: SigSet) {
    process.signals.pending.lock().discard(unwanted);
    for thread in process.threads.lock().iter() {
        thread.signals.pending.lock().discard(unwanted);
    }
}

pub(super) fn stop(process: &Process, number: u32) {
    // The terminal's stop signals spare a group that no shell is there to continue.
    let spared = number != SIGSTOP && is_orphaned(process.group.get());
    if !spared && process.exit_status.get().is_none() && !process.signals.is_stopped.replace(true) {
        wait::tell_parent(process, wait::stopped_by(number));
        trap::request_work();
    }
}

fn resume(process: &Process) {
    if process.signals.is_stopped.replace(false) {
        process.threads.lock().iter().for_each(scheduler::wake);
        wait::tell_parent(process, wait::CONTINUED);
    }
}

/// Has no member a parent in another group of the same session?
pub fn is_orphaned(group: process::Pid) -> bool {
    !process::in_group(group).iter().any(|member| {
        process::find(member.parent.get()).is_some_and(|parent| {
            parent.pid != init::PID
                && parent.group.get() != group
                && parent.session == member.session
        })
    })
}
