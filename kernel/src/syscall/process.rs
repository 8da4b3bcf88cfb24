//! Making, replacing, ending and waiting for processes.

use abi::errno::*;
use arch::{Context, uaccess::UserPtr};
use linux_raw_sys::general::*;
use zerocopy::IntoBytes;

use super::layouts;
use super::{SysResult, time::Rusage};
use crate::linux::ptrace;
use crate::memory::user_string::read_path;
use crate::process::exec::{self, Executable, Strings};
use crate::process::wait::{self, Children};
use crate::process::{Pid, current, exit, fork};
use crate::sched::scheduler;

/// A thread shares all of these with its maker. A process may share any.
const SHARED: u32 = CLONE_VM | CLONE_SIGHAND | CLONE_FS | CLONE_FILES;
const EXTRAS: u32 = CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_SYSVSEM
    | CLONE_DETACHED
    | CLONE_UNTRACED
    | CLONE_IO
    | CLONE_PARENT
    | CSIGNAL;

pub fn sys_getpid() -> SysResult {
    Ok(current().process.pid as u64)
}

pub fn sys_getppid() -> SysResult {
    Ok(current().process.parent.get() as u64)
}

pub fn sys_gettid() -> SysResult {
    Ok(current().tid() as u64)
}

pub fn sys_sched_yield() -> SysResult {
    scheduler::yield_cpu();
    Ok(0)
}

pub fn sys_fork() -> SysResult {
    sys_clone(SIGCHLD, 0, UserPtr(0), 0, 0)
}

pub fn sys_vfork() -> SysResult {
    sys_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, 0, UserPtr(0), 0, 0)
}

pub fn sys_clone(
    flags: u32,
    stack: u64,
    parent_tid: UserPtr,
    fourth: u64,
    fifth: u64,
) -> SysResult {
    let (child_tid, tls) = layouts::child_tid_and_tls(fourth, fifth);
    let has = |flag: u32| flags & flag != 0;
    let is_thread = flags & !EXTRAS == CLONE_THREAD | SHARED;
    // A handler is an address, which means something only in one memory.
    let is_process =
        flags & !(EXTRAS | SHARED | CLONE_VFORK) == 0 && (has(CLONE_VM) || !has(CLONE_SIGHAND));
    if !is_thread && !is_process {
        return Err(EINVAL);
    }
    // Once the child is there, a sleep would let it run before it is set up.
    if has(CLONE_PARENT_SETTID) {
        _ = crate::process::caller::read_to_update(parent_tid);
    }
    fork::check_room()?;
    // This is how one call returns twice: the child's copy has 0 for a result.
    let copy = current().user().clone();
    copy.set_result(0);
    if stack != 0 {
        copy.set_sp(stack);
    }
    let context = Context::new(&copy, has(CLONE_SETTLS).then_some(tls), child_begins)?;
    let child =
        if is_thread { fork::new_thread(context) } else { fork::new_process(context, flags)? };

    let tid = child.tid();
    child.set_tid_at.set(if has(CLONE_CHILD_SETTID) { child_tid } else { UserPtr(0) });
    child.clear_tid_at.set(if has(CLONE_CHILD_CLEARTID) { child_tid } else { UserPtr(0) });
    child.rseq.set(if has(CLONE_VM) { None } else { current().rseq.get() });
    if has(CLONE_VFORK) {
        *child.process.vfork_parent.lock() = Some(current());
    }
    if has(CLONE_PARENT_SETTID) {
        _ = parent_tid.write(&tid);
    }
    ptrace::cloned(&child, flags);
    while has(CLONE_VFORK) && child.process.vfork_parent.lock().is_some() && !current().is_dying() {
        scheduler::block();
    }
    if has(CLONE_VFORK) {
        ptrace::vfork_done(tid);
    }
    Ok(tid as u64)
}

/// Only now is the child's memory the one in use. Linux ignores a bad address here too.
fn child_begins() {
    _ = current().set_tid_at.get().write_if_given(&current().tid());
}

pub fn sys_execve(path: UserPtr, arguments: UserPtr, environment: UserPtr) -> SysResult {
    execute(&read_path(path)?, arguments, environment)
}

pub fn execute(path: &[u8], arguments: UserPtr, environment: UserPtr) -> SysResult {
    let file = Executable::open(path)?;
    let mut arguments = Strings::from_user(arguments, 0)?;
    let environment = Strings::from_user(environment, arguments.size())?;
    if arguments.is_empty() {
        arguments = Strings::of(&[b""])?; // too many programs assume that argv[0] exists
    }
    let old_tid = current().tid();
    exec::execute(file, path, arguments, environment)?;
    ptrace::executed(old_tid);
    Ok(0)
}

pub fn sys_exit(code: u32) -> SysResult {
    exit::end_thread(&current(), (code & 0xff) << 8);
    Ok(0)
}

pub fn sys_exit_group(code: u32) -> SysResult {
    exit::end_process(&current().process, (code & 0xff) << 8);
    Ok(0)
}

pub fn sys_wait4(pid: Pid, status: UserPtr, options: u32, usage: UserPtr) -> SysResult {
    if options & !(WNOHANG | WUNTRACED | WCONTINUED | __WALL | __WCLONE | __WNOTHREAD) != 0 {
        return Err(EINVAL);
    }
    let which = match pid {
        1.. => Children::One(pid),
        0 => Children::InGroup(current().process.group()),
        -1 => Children::Any,
        _ => Children::InGroup(pid.checked_neg().ok_or(ESRCH)?),
    };
    let Some(child) = wait::wait_for_child(which, options | WEXITED)? else { return Ok(0) };
    status.write_if_given(&child.status)?;
    usage.write_if_given(&Rusage::of(child.usage))?;
    Ok(child.pid as u64)
}

pub fn sys_waitid(kind: u32, id: Pid, info: UserPtr, options: u32, usage: UserPtr) -> SysResult {
    let news = WEXITED | WSTOPPED | WCONTINUED;
    let which = match (kind, id) {
        _ if options & news == 0
            || options & !(news | WNOHANG | WNOWAIT | __WALL | __WCLONE | __WNOTHREAD) != 0 =>
        {
            return Err(EINVAL);
        }
        (P_ALL, _) => Children::Any,
        (P_PID, 1..) => Children::One(id),
        (P_PGID, 0) => Children::InGroup(current().process.group()),
        (P_PGID, 1..) => Children::InGroup(id),
        _ => return Err(EINVAL),
    };
    let child = wait::wait_for_child(which, options)?;
    if let Some(child) = &child {
        usage.write_if_given(&Rusage::of(child.usage))?;
    }
    // Only as far as the status. Linux leaves the times out here, and the rest as it was.
    let news = child.map(|child| child.to_siginfo()).unwrap_or_default();
    if info.is_null() { Ok(0) } else { info.write_bytes(&news.as_bytes()[..28]).map(|()| 0) }
}

pub fn sys_set_tid_address(address: UserPtr) -> SysResult {
    current().clear_tid_at.set(address);
    sys_gettid()
}
