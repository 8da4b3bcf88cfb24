//! Which process group has the terminal, and what happens to another that tries to use it.

use abi::errno::*;
use arch::sync::Global;
use linux_raw_sys::general::*;

use crate::process::{self, INIT, PROGRAM, Pid, current};
use crate::sched::scheduler;
use crate::signal::{self, SigInfo};

/// The process group that gets the keyboard, once a shell has named one.
static FOREGROUND: Global<Option<Pid>> = Global::new(None);

/// Until then it is the program's, even if that has made a group of its own, as `timeout` does.
pub fn foreground() -> Pid {
    let has_own_group = || !process::in_group(PROGRAM).is_empty();
    FOREGROUND.get().unwrap_or_else(|| if has_own_group() { PROGRAM } else { INIT })
}

pub fn has_had_job_control() -> bool {
    FOREGROUND.get().is_some()
}

pub(super) fn set_foreground(group: Pid) -> Result<(), Errno> {
    match process::in_group(group).first() {
        _ if group < 0 => return Err(EINVAL),
        None => return Err(ESRCH),
        Some(member) if member.session.get() != INIT => return Err(EPERM),
        Some(_) => FOREGROUND.set(Some(group)),
    }
    Ok(())
}

pub fn signal_foreground(number: u32) {
    signal_group(foreground(), number);
}

fn signal_group(group: Pid, number: u32) {
    for process in process::in_group(group) {
        signal::send(&process, SigInfo::from_kernel(number));
    }
}

/// A job in the background is stopped if it tries to read (SIGTTIN) or to change the terminal
/// (SIGTTOU), so that it can't take that from the shell.
pub(super) fn check_foreground(number: u32) -> Result<(), Errno> {
    let thread = current();
    let group = thread.process.group();
    if group == foreground() || thread.process.session.get() != INIT {
        return Ok(());
    }
    let is_deaf = signal::ignores(thread.process.signals.action(number), number)
        || thread.signals.blocked.get() & signal::bit(number) != 0;
    if is_deaf && number == SIGTTOU {
        return Ok(());
    }
    if is_deaf || signal::is_orphaned(group) {
        return Err(EIO);
    }
    signal_group(group, number);
    scheduler::request_work();
    Err(ERESTARTSYS)
}
