//! How a parent learns that a child has ended, stopped or continued.

use abi::errno::{ECHILD, Errno};
use alloc::rc::Rc;
use arch::signal::SigInfo;
use linux_raw_sys::general::*;

use super::{Pid, Process, current, registry};
use crate::{linux::ptrace, sched::usage::Usage};

pub const CONTINUED: u32 = 0xffff;

pub fn stopped_by(signal: u32) -> u32 {
    signal << 8 | 0x7f
}

#[derive(Clone, Copy)]
pub enum Children {
    Any,
    One(Pid),
    InGroup(Pid),
}

impl Children {
    /// `id` is the process's own, or for a tracer, one of its threads'.
    pub fn includes(self, id: Pid, process: &Process) -> bool {
        match self {
            Children::Any => true,
            Children::One(wanted) => id == wanted,
            Children::InGroup(group) => process.group() == group,
        }
    }
}

pub struct Report {
    pub pid: Pid,
    pub uid: u32,
    pub status: u32,
    pub usage: Usage,
    pub is_for_tracer: bool,
}

impl Report {
    pub fn of(child: &Process, status: u32) -> Report {
        let uid = child.credentials.get().user.real;
        Report { pid: child.pid, uid, status, usage: child.usage(), is_for_tracer: false }
    }

    pub fn to_siginfo(&self) -> SigInfo {
        let (code, value) = match self.status {
            CONTINUED => (CLD_CONTINUED, SIGCONT),
            status if status & 0x7f == 0x7f && self.is_for_tracer => (CLD_TRAPPED, status >> 8),
            status if status & 0x7f == 0x7f => (CLD_STOPPED, status >> 8),
            status if status & 0x7f == 0 => (CLD_EXITED, status >> 8),
            signal => (CLD_KILLED, signal),
        };
        let mut info = SigInfo::sent_by(SIGCHLD, code as i32, self.pid, self.uid);
        let hundredths = |nanos: u64| nanos / 10_000_000;
        info.details[1..].copy_from_slice(&[
            value as u64,
            hundredths(self.usage.user_nanos),
            hundredths(self.usage.system_nanos),
        ]);
        info
    }
}

/// The option of waitid that asks for this kind of news.
fn option_for(status: u32) -> u32 {
    match status {
        CONTINUED => WCONTINUED,
        _ if status & 0x7f == 0x7f => WSTOPPED,
        _ => WEXITED,
    }
}

/// Returns None only with WNOHANG.
pub fn wait_for_child(which: Children, options: u32) -> Result<Option<Report>, Errno> {
    let parent = current().process.clone();
    loop {
        let own = find_news(&parent, which, options);
        let own = match ptrace::news::collect(&parent, which, options) {
            Some(Some(report)) => return Ok(Some(report)),
            Some(None) => own.unwrap_or(None),
            None => own?,
        };
        if let Some((child, status)) = own {
            // Unlike SIGCHLD, wait4 counts the CPU time of the child's own children too.
            let mut report = Report::of(&child, status);
            report.usage.add(*child.children_usage.lock());
            if options & WNOWAIT == 0 {
                child.news.set(None);
                if option_for(status) == WEXITED {
                    parent.children_usage.lock().add(report.usage);
                    forget(&parent, &child);
                }
            }
            return Ok(Some(report));
        }
        if options & WNOHANG != 0 {
            return Ok(None);
        }
        current().waits_for_children.set(Some((which, options)));
        let waited = parent.child_has_news.wait(None);
        current().waits_for_children.set(None);
        waited?;
    }
}

/// `tid` is the thread that waits.
pub fn is_awaited(child: &Process, tid: Pid, which: Children, options: u32) -> bool {
    // One that ends with no SIGCHLD is waited for only by those who ask for its kind.
    let is_clone = child.settings.get().exit_signal != SIGCHLD;
    which.includes(child.pid, child)
        && (options & __WNOTHREAD == 0 || child.settings.get().parent_thread == tid)
        && (options & __WALL != 0 || is_clone == (options & __WCLONE != 0))
}

fn find_news(
    parent: &Process,
    which: Children,
    options: u32,
) -> Result<Option<(Rc<Process>, u32)>, Errno> {
    let (children, tid) = (parent.children.lock(), current().tid());
    let pids = if let Children::One(pid) = which { pid..=pid } else { 0..=Pid::MAX };
    let mut result = Err(ECHILD);
    for (_, child) in
        children.range(pids).filter(|(_, child)| is_awaited(child, tid, which, options))
    {
        if let Some(status) = child.news.get().filter(|status| options & option_for(*status) != 0) {
            return Ok(Some((child.clone(), status)));
        }
        // A zombie will never stop or continue, so there is no use in waiting for that. A zombie with no
        // wait status yet is traced: the parent can reap it after the tracer has waited for it.
        if !child.is_zombie() || child.news.get().is_none() {
            result = Ok(None);
        }
    }
    result
}

/// The end of a zombie.
pub fn forget(parent: &Process, child: &Process) {
    parent.children.lock().remove(&child.pid);
    registry::remove_process(child);
}
