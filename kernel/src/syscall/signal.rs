//! Sending, catching, blocking and waiting for signals.

use abi::errno::*;
use arch::{clock, uaccess::UserPtr};
use linux_raw_sys::general::*;

use super::{SysResult, timespec::read_timeout};
use crate::process::{self, INIT, Pid, Process, caller, current};
use crate::sched::sleep;
use crate::signal::{self, Action, AltStack, SigInfo, SigSet, UNCATCHABLE, bit};

const KNOWN_FLAGS: u32 = SA_NOCLDSTOP
    | SA_NOCLDWAIT
    | SA_SIGINFO
    | SA_ONSTACK
    | SA_RESTART
    | SA_NODEFER
    | SA_RESETHAND
    | SA_RESTORER;

fn check_set_size(size: usize) -> Result<(), Errno> {
    if size == size_of::<SigSet>() { Ok(()) } else { Err(EINVAL) }
}

pub fn read_set(set: UserPtr, size: usize) -> Result<SigSet, Errno> {
    check_set_size(size)?;
    set.read()
}

pub fn sys_rt_sigaction(number: u32, new: UserPtr, old: UserPtr, set_size: usize) -> SysResult {
    check_set_size(set_size)?;
    let new: Option<Action> = new.read_if_given()?;
    if !(1..=_NSIG).contains(&number) || (new.is_some() && bit(number) & UNCATCHABLE != 0) {
        return Err(EINVAL);
    }
    let process = &current().process;
    let before = process.signals.action(number);
    if let Some(new) = new {
        process.signals.set_action(
            number,
            Action { flags: new.flags & KNOWN_FLAGS as u64, mask: new.mask & !UNCATCHABLE, ..new },
        );
        if signal::ignores(new, number) {
            signal::discard(process, bit(number));
        }
    }
    old.write_if_given(&before).map(|()| 0)
}

pub fn sys_rt_sigprocmask(how: u32, new: UserPtr, old: UserPtr, set_size: usize) -> SysResult {
    check_set_size(set_size)?;
    let thread = current();
    let before = thread.signals.blocked.get();
    match (new.read_if_given::<SigSet>()?, how) {
        (None, _) => {}
        (Some(set), SIG_BLOCK) => signal::set_mask(&thread, before | set),
        (Some(set), SIG_UNBLOCK) => signal::set_mask(&thread, before & !set),
        (Some(set), SIG_SETMASK) => signal::set_mask(&thread, set),
        _ => return Err(EINVAL),
    }
    old.write_if_given(&before).map(|()| 0)
}

pub fn sys_rt_sigpending(set: UserPtr, set_size: usize) -> SysResult {
    let thread = current();
    let pending = signal::pending_for(&thread) & thread.signals.blocked.get();
    set.write_bytes(pending.to_le_bytes().get(..set_size).ok_or(EINVAL)?).map(|()| 0)
}

pub fn sys_rt_sigreturn() -> SysResult {
    let thread = current();
    let user = thread.user();
    thread.restart.lock().take();
    if signal::return_from_handler(&thread, user).is_err() {
        signal::force(SigInfo::from_kernel(SIGSEGV));
        return Ok(0);
    }
    if let Err(info) = user.check_pc() {
        signal::force(info);
    }
    Ok(user.result())
}

/// No program asks for this. The kernel makes it call this, to go on with a call that was cut short.
pub fn sys_restart_syscall() -> SysResult {
    let rest = current().restart.lock().take().ok_or(EINTR)?;
    rest()
}

pub fn sys_sigaltstack(new: UserPtr, old: UserPtr) -> SysResult {
    let thread = current();
    let user = thread.user();
    let before = thread.signals.alt_stack.get();
    if let Some(new) = new.read_if_given()? {
        signal::set_alt_stack(&thread, new, user.sp())?;
    }
    let state = if before.size == 0 {
        SS_DISABLE
    } else if before.is_in_use(user.sp()) {
        SS_ONSTACK
    } else {
        0
    };
    old.write_if_given(&AltStack { flags: before.flags | state, ..before }).map(|()| 0)
}

pub fn sys_kill(pid: Pid, number: u32) -> SysResult {
    let info = signal::from_caller(number, SI_USER as i32);
    let targets = match pid {
        1.. => return kill_one(&*process::find_by_any_id(pid).ok_or(ESRCH)?, info),
        0 => process::in_group(current().process.group()),
        -1 => process::all()
            .into_iter()
            .filter(|other| other.pid != INIT && other.pid != current().process.pid)
            .collect(),
        _ => process::in_group(pid.wrapping_neg()),
    };
    // It succeeds if it reached anyone.
    let mut result = Err(ESRCH);
    for target in targets {
        result = result.or(kill_one(&target, info));
    }
    result
}

fn kill_one(target: &Process, info: SigInfo) -> SysResult {
    if should_send(target, info.number)? {
        signal::send(target, info);
    }
    Ok(0)
}

/// Signal 0 makes the checks and sends nothing.
pub fn should_send(target: &Process, number: u32) -> Result<bool, Errno> {
    if number > _NSIG {
        return Err(EINVAL);
    }
    let continues_own_session = || number == SIGCONT && target.session == current().process.session;
    if caller::credentials().may_signal(target.credentials.get()) || continues_own_session() {
        Ok(number != 0)
    } else {
        Err(EPERM)
    }
}

pub fn sys_tkill(tid: Pid, number: u32) -> SysResult {
    signal_thread(None, tid, signal::from_caller(number, SI_TKILL))
}

pub fn sys_tgkill(pid: Pid, tid: Pid, number: u32) -> SysResult {
    signal_thread(Some(pid), tid, signal::from_caller(number, SI_TKILL))
}

pub fn signal_thread(pid: Option<Pid>, tid: Pid, info: SigInfo) -> SysResult {
    if tid <= 0 || pid.is_some_and(|pid| pid <= 0) {
        return Err(EINVAL);
    }
    // A first thread that has ended is a zombie until its whole process is collected.
    let is_zombie = || process::find_thread(tid).is_none() && pid.is_none_or(|pid| pid == tid);
    if let Some(process) = process::find(tid).filter(|_| is_zombie()) {
        return should_send(&process, info.number).map(|_| 0);
    }
    let thread = process::find_thread(tid)
        .filter(|thread| pid.is_none_or(|pid| pid == thread.process.pid))
        .ok_or(ESRCH)?;
    if should_send(&thread.process, info.number)? && !signal::send_to_thread(&thread, info) {
        Err(EAGAIN)
    } else {
        Ok(0)
    }
}

pub fn sys_pause() -> SysResult {
    while sleep(None).is_ok() {}
    Err(ERESTARTNOHAND)
}

pub fn sys_rt_sigsuspend(mask: UserPtr, set_size: usize) -> SysResult {
    signal::set_mask_for_call(&current(), read_set(mask, set_size)?);
    sys_pause()
}

pub fn sys_rt_sigtimedwait(
    set: UserPtr,
    info: UserPtr,
    timeout: UserPtr,
    set_size: usize,
) -> SysResult {
    let wanted = read_set(set, set_size)? & !UNCATCHABLE;
    let deadline = read_timeout(timeout)?.map(clock::after);
    let thread = current();
    loop {
        if let Some(taken) = signal::take(&thread, wanted) {
            return info.write_if_given(&taken.padded()).map(|()| taken.number as u64);
        }
        thread.signals.awaited.set(wanted);
        let slept = sleep(deadline);
        thread.signals.awaited.set(0);
        slept.map_err(|errno| if errno == ETIMEDOUT { EAGAIN } else { EINTR })?;
    }
}
