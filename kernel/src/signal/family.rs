//! The signals that a process's parent and children get when it ends or stops.

use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::*;

use super::{IGNORE, SigInfo, alarm, send};
use crate::host;
use crate::process::wait::{self, Report};
use crate::process::{self, INIT, Pid, Process, Settings};

/// One of its threads has ended.
pub fn announce_exit(process: &Process, tid: Pid, orphans: Vec<Rc<Process>>) {
    if !process.is_zombie() {
        hand_over_children(process, tid);
        return send::find_taker(process); // of any signal that the thread was to take
    }
    alarm::cancel(process);
    for orphan in orphans {
        send_death_signal(&orphan, process);
        if let Some(wait_status) = orphan.news.get().filter(|_| orphan.is_zombie()) {
            tell_parent(&orphan, wait_status);
        }
        // A stopped job that has lost its shell would never be continued.
        let is_job = orphan.group() != process.group() && orphan.session == process.session;
        if is_job && orphan.signals.is_stopped.get() && is_orphaned(orphan.group()) {
            process::in_group(orphan.group()).iter().for_each(|member| hang_up(member));
        }
    }
    process.news.set(None); // it is no longer stopped
    release_exit_hold(process);
}

/// Call it when the process exits, and when a tracer detaches from one of its threads or reaps that thread.
pub fn release_exit_hold(process: &Process) {
    process.exit_holds.update(|count| count - 1);
    if let (0, Some(wait_status)) = (process.exit_holds.get(), process.exit_status.get()) {
        tell_parent(process, wait_status);
    }
}

pub(super) fn tell_parent(child: &Process, wait_status: u32) {
    let parent = process::find(child.parent.get()).expect("orphans go to init");
    let action = parent.signals.action(SIGCHLD);
    child.news.set(Some(wait_status));
    let number = if child.is_zombie() { child.settings.get().exit_signal } else { SIGCHLD };
    if (1..=_NSIG).contains(&number) && (child.is_zombie() || !action.has(SA_NOCLDSTOP)) {
        send(&parent, SigInfo { number, ..Report::of(child, wait_status).to_siginfo() });
    }
    // A parent can say that it will never wait.
    if child.is_zombie()
        && number == SIGCHLD
        && (action.handler == IGNORE || action.has(SA_NOCLDWAIT))
    {
        wait::forget(&parent, child);
    }
    parent.child_has_news.wake_all();
}

/// Tells a process that whoever it was working for has gone, and lets it run if it was stopped.
pub fn hang_up(process: &Process) {
    send(process, SigInfo::from_kernel(SIGHUP));
    send(process, SigInfo::from_kernel(SIGCONT));
}

/// Has no member a parent in another group of the same session?
pub fn is_orphaned(group: Pid) -> bool {
    host::heartbeat(); // a signal to a large group asks for each member
    !process::any_in_group(group, |member| {
        process::find(member.parent.get()).is_some_and(|parent| {
            parent.pid != INIT && parent.group() != group && parent.session == member.session
        })
    })
}

/// The children of a thread that has ended go to another thread of its process.
fn hand_over_children(process: &Process, tid: Pid) {
    let heir = process.threads.lock().first().map_or(0, |thread| thread.tid());
    let is_its_own = |child: &&Rc<Process>| child.settings.get().parent_thread == tid;
    let children: Vec<Rc<Process>> =
        process.children.lock().values().filter(is_its_own).cloned().collect();
    for child in children {
        child.settings.update(|settings| Settings { parent_thread: heir, ..settings });
        send_death_signal(&child, process);
    }
}

fn send_death_signal(child: &Process, parent: &Process) {
    if let number @ 1.. = child.settings.get().death_signal {
        let uid = parent.credentials.get().user.real;
        send(child, SigInfo::sent_by(number, SI_USER as i32, parent.pid, uid));
    }
}
