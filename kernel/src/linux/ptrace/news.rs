//! How a tracer learns that a thread has stopped or ended: by SIGCHLD and by waiting, as a parent does.

use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::*;

use super::{BY_TRACER, Tracee, detach};
use crate::process::wait::{Children, Report};
use crate::process::{self, Process};
use crate::signal;

pub(super) fn tell_tracer(tracee: &Tracee, status: u32) {
    tracee.news.set(Some(status));
    let Some(tracer) = process::find(tracee.thread.tracer.get()) else { return };
    if tracee.has_ended.get() {
        signal::send(&tracer, report(tracee, status).to_siginfo());
    } else if !tracer.signals.action(SIGCHLD).has(SA_NOCLDSTOP) {
        // si_status has only the signal's number: no PTRACE_EVENT, and no PTRACE_O_TRACESYSGOOD bit.
        signal::send(&tracer, report(tracee, status & 0x7fff).to_siginfo());
    }
    tracer.child_has_news.wake_all();
}

fn report(tracee: &Tracee, status: u32) -> Report {
    let (pid, usage) = (tracee.thread.tid(), *tracee.thread.usage.lock());
    let uid = tracee.thread.process.credentials.get().user.real;
    Report { pid, uid, status, usage, is_for_tracer: true }
}

pub(super) fn note_end(tracee: &Rc<Tracee>, wait_status: u32) {
    let (thread, process) = (&tracee.thread, &tracee.thread.process);
    if !is_leader(tracee) {
        tracee.has_ended.set(true);
        return tell_tracer(tracee, wait_status);
    }
    forget_old_leader(process);
    tracee.has_ended.set(true);
    // A tracer that is the parent is notified as any parent is. `report_leader` notifies any other.
    if thread.tracer == process.parent {
        detach(tracee);
    }
}

/// The thread group leader has the process's id, so its exit is reported last, with the process's wait status.
pub(super) fn report_leader(process: &Process) {
    if let Some(wait_status) = process.exit_status.get().filter(|_| process.is_zombie())
        && let [last] = &tracees_in(process)[..]
        && is_leader(last)
        && last.news.get().is_none()
    {
        tell_tracer(last, wait_status);
    }
}

/// When another thread calls execve, it ends the leader and takes its id. The old leader's exit is never reported.
pub(super) fn forget_old_leader(process: &Process) {
    for old in tracees_in(process).iter().filter(|it| is_leader(it) && it.has_ended.get()) {
        process::find(old.thread.tracer.get()).iter().for_each(|it| it.child_has_news.wake_all());
        detach(old);
    }
}

fn is_leader(tracee: &Tracee) -> bool {
    tracee.thread.tid() == tracee.thread.process.pid
}

fn tracees_in(process: &Process) -> Vec<Rc<Tracee>> {
    let by_tracer = BY_TRACER.lock();
    by_tracer
        .values()
        .flatten()
        .filter(|it| it.thread.process.pid == process.pid)
        .cloned()
        .collect()
}

/// For wait4. A tracer is told of every stop, with or without WSTOPPED. The outer None means that the process has no
/// such tracee to wait for.
pub fn collect(tracer: &Process, which: Children, options: u32) -> Option<Option<Report>> {
    let is_wanted = |tracee: &&Rc<Tracee>| {
        which.includes(tracee.thread.tid(), &tracee.thread.process)
            && (options & WEXITED != 0 || !tracee.has_ended.get())
    };
    let has_none = |tracee: &&Rc<Tracee>| tracee.news.get().is_none();
    let tracee =
        BY_TRACER.lock().get(&tracer.pid)?.iter().filter(is_wanted).min_by_key(has_none)?.clone();
    let Some(status) = tracee.news.get() else { return Some(None) };
    if options & WNOWAIT == 0 {
        tracee.news.set(None);
        if tracee.has_ended.get() {
            detach(&tracee);
        }
    }
    Some(Some(report(&tracee, status)))
}
