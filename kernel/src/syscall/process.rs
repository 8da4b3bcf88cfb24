//! Making, replacing, ending and waiting for processes.

use abi::errno::*;
use abi::frame::TrapFrame;
use linux_raw_sys::{general::*, ptrace::PTRACE_EVENT_EXEC};

use super::{SysResult, time::to_rusage};
use crate::arch::{USER_END, context::Segments, plain::Plain, uaccess::UserPtr};
use crate::linux::ptrace;
use crate::memory::user_string::read_path;
use crate::process::exec::{self, Strings};
use crate::process::wait::{self, Children};
use crate::process::{Pid, current, exit, fork, scheduler, with_current};

/// A thread shares all of these with its maker. A process shares none, but perhaps its memory.
const THREAD: u32 = CLONE_THREAD | CLONE_VM | CLONE_SIGHAND | CLONE_FS | CLONE_FILES;
const EXTRAS: u32 = CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_SYSVSEM
    | CLONE_DETACHED;

pub fn sys_getpid() -> SysResult {
    Ok(with_current(|thread| thread.process.pid) as u64)
}

pub fn sys_getppid() -> SysResult {
    Ok(with_current(|thread| thread.process.parent.get()) as u64)
}

pub fn sys_gettid() -> SysResult {
    Ok(current().tid.get() as u64)
}

pub fn sys_sched_yield() -> SysResult {
    scheduler::yield_cpu();
    Ok(0)
}

pub fn sys_fork(frame: &mut TrapFrame) -> SysResult {
    sys_clone(frame, SIGCHLD, 0, UserPtr(0), UserPtr(0), 0)
}

pub fn sys_vfork(frame: &mut TrapFrame) -> SysResult {
    sys_clone(frame, CLONE_VM | CLONE_VFORK | SIGCHLD, 0, UserPtr(0), UserPtr(0), 0)
}

pub fn sys_clone(
    frame: &mut TrapFrame,
    flags: u32,
    stack: u64,
    parent_tid: UserPtr,
    child_tid: UserPtr,
    tls: u64,
) -> SysResult {
    let has = |flag: u32| flags & flag != 0;
    // This is how one call returns twice: the child's frame has 0 for a result.
    let child_frame =
        TrapFrame { rax: 0, rsp: if stack == 0 { frame.rsp } else { stack }, ..*frame };
    let mut segments = Segments::current();
    if has(CLONE_SETTLS) {
        segments.fs_base = if tls < USER_END { tls } else { return Err(EPERM) };
    }

    let child = if flags & !(EXTRAS | CSIGNAL) == THREAD {
        fork::new_thread(&child_frame, segments)?
    } else if flags & !(EXTRAS | CLONE_VM | CLONE_VFORK) == SIGCHLD {
        fork::new_process(&child_frame, segments, fork::return_from_clone, has(CLONE_VM))?
    } else {
        return Err(EINVAL);
    };
    let tid = child.tid.get();
    child.set_tid_at.set(if has(CLONE_CHILD_SETTID) { child_tid } else { UserPtr(0) });
    child.clear_tid_at.set(if has(CLONE_CHILD_CLEARTID) { child_tid } else { UserPtr(0) });
    if has(CLONE_PARENT_SETTID) {
        _ = parent_tid.write(&tid);
    }

    if !has(CLONE_VM) {
        child.rseq.set(current().rseq.get());
    }
    if has(CLONE_VFORK) {
        *child.process.vfork_parent.lock() = Some(current());
    }
    ptrace::cloned(frame, &child, flags);
    while has(CLONE_VFORK)
        && child.process.vfork_parent.lock().is_some()
        && current().dying.get().is_none()
    {
        scheduler::block();
    }
    Ok(tid as u64)
}

pub fn sys_execve(
    frame: &mut TrapFrame,
    path: UserPtr,
    arguments: UserPtr,
    environment: UserPtr,
) -> SysResult {
    let path = read_path(path)?;
    let file = exec::open(AT_FDCWD, &path)?;
    let mut arguments = Strings::from_user(arguments, 0)?;
    let environment = Strings::from_user(environment, arguments.size())?;
    if arguments.is_empty() {
        arguments = Strings::of(&[b""])?; // too many programs assume that argv[0] exists
    }
    let old_tid = current().tid.get();
    exec::execute(frame, file, &path, arguments, environment)?;
    ptrace::event(frame, PTRACE_EVENT_EXEC, old_tid as u64);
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
    if options & !(WNOHANG | WUNTRACED | WCONTINUED | __WALL | __WNOTHREAD) != 0 {
        return Err(EINVAL);
    }
    let which = match pid {
        1.. => Children::One(pid),
        0 => Children::InGroup(current().process.group.get()),
        -1 => Children::Any,
        _ => Children::InGroup(pid.checked_neg().ok_or(ESRCH)?),
    };
    let Some(child) = wait::wait_for_child(which, options | WEXITED)? else { return Ok(0) };
    status.write_if_given(&child.status)?;
    usage.write_if_given(&to_rusage(child.usage))?;
    Ok(child.pid as u64)
}

pub fn sys_waitid(kind: u32, id: Pid, info: UserPtr, options: u32, usage: UserPtr) -> SysResult {
    let news = WEXITED | WSTOPPED | WCONTINUED;
    let which = match (kind, id) {
        _ if options & news == 0
            || options & !(news | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0 =>
        {
            return Err(EINVAL);
        }
        (P_ALL, _) => Children::Any,
        (P_PID, 1..) => Children::One(id),
        (P_PGID, 0) => Children::InGroup(current().process.group.get()),
        (P_PGID, 1..) => Children::InGroup(id),
        _ => return Err(EINVAL),
    };
    let child = wait::wait_for_child(which, options)?;
    if let Some(child) = &child {
        usage.write_if_given(&to_rusage(child.usage))?;
    }
    // Only as far as the status. Linux leaves the times out here, and the rest as it was.
    let news = child.map(|child| child.to_siginfo()).unwrap_or_default();
    if info.is_null() { Ok(0) } else { info.write_bytes(&news.as_bytes()[..28]).map(|()| 0) }
}

pub fn sys_set_tid_address(address: UserPtr) -> SysResult {
    current().clear_tid_at.set(address);
    sys_gettid()
}

/// How a C library sets up thread-local storage.
pub fn sys_arch_prctl(command: u32, address: u64) -> SysResult {
    const SET_GS: u32 = 0x1001;
    const GET_FS: u32 = 0x1003;
    const GET_GS: u32 = 0x1004;
    let mut segments = Segments::current();
    match command {
        // A non-canonical base would fault in the kernel, when it is written to the register.
        ARCH_SET_FS | SET_GS if address >= USER_END => return Err(EPERM),
        ARCH_SET_FS => segments.fs_base = address,
        SET_GS => segments.gs_base = address,
        GET_FS => UserPtr(address).write(&segments.fs_base)?,
        GET_GS => UserPtr(address).write(&segments.gs_base)?,
        _ => return Err(EINVAL),
    }
    segments.load();
    Ok(0)
}
