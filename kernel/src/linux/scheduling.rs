//! Questions about scheduling. There is one CPU, number 0, one policy, and one priority.

use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use crate::process::{self, Pid};
use crate::syscall::SysResult;

fn check_thread(tid: Pid) -> Result<(), Errno> {
    if tid == 0 || process::find_thread(tid).is_some() { Ok(()) } else { Err(ESRCH) }
}

pub fn sys_sched_getaffinity(tid: Pid, size: u32, mask: UserPtr) -> SysResult {
    if size == 0 || !size.is_multiple_of(8) {
        return Err(EINVAL);
    }
    check_thread(tid)?;
    mask.write(&1u64).map(|()| 8)
}

pub fn sys_sched_setaffinity(tid: Pid, size: u32, mask: UserPtr) -> SysResult {
    let mut first_word = [0; 8];
    mask.read_bytes(&mut first_word[..size.min(8) as usize])?;
    check_thread(tid)?;
    if first_word[0] & 1 != 0 { Ok(0) } else { Err(EINVAL) }
}

pub fn sys_getcpu(cpu: UserPtr, node: UserPtr, _unused: u64) -> SysResult {
    cpu.write_if_given(&0u32)?;
    node.write_if_given(&0u32).map(|()| 0)
}

pub fn sys_sched_getscheduler(tid: Pid) -> SysResult {
    if tid < 0 { Err(EINVAL) } else { check_thread(tid).map(|()| SCHED_NORMAL as u64) }
}

pub fn sys_sched_getparam(tid: Pid, priority: UserPtr) -> SysResult {
    if priority.is_null() {
        return Err(EINVAL);
    }
    sys_sched_getscheduler(tid)?;
    priority.write(&0u32).map(|()| 0)
}

/// Any other policy is refused, as it is to a user who has no right to it.
pub fn sys_sched_setscheduler(tid: Pid, policy: u32, priority: UserPtr) -> SysResult {
    let priority: u64 = priority.read_if_given::<u32>()?.ok_or(EINVAL)?.into();
    sys_sched_getscheduler(tid)?;
    match (sys_sched_get_priority_min(policy)?..=sys_sched_get_priority_max(policy)?)
        .contains(&priority)
    {
        false => Err(EINVAL),
        true if policy == SCHED_NORMAL => Ok(0),
        true => Err(EPERM),
    }
}

pub fn sys_sched_get_priority_max(policy: u32) -> SysResult {
    sys_sched_get_priority_min(policy).map(|least| 99 * least)
}

pub fn sys_sched_get_priority_min(policy: u32) -> SysResult {
    match policy {
        SCHED_FIFO | SCHED_RR => Ok(1),
        SCHED_NORMAL | SCHED_BATCH | SCHED_IDLE | SCHED_DEADLINE => Ok(0),
        _ => Err(EINVAL),
    }
}

/// It returns 20 less the niceness, so as never to look like an error.
pub fn sys_getpriority(which: u32, id: Pid) -> SysResult {
    let exists = match which {
        _ if which > PRIO_USER => return Err(EINVAL),
        _ if id == 0 => true,
        PRIO_PROCESS => process::find_by_any_id(id).is_some(),
        PRIO_PGRP => !process::in_group(id).is_empty(),
        _ => process::all().iter().any(|process| process.credentials.get().user.real == id as u32),
    };
    if exists { Ok(20) } else { Err(ESRCH) }
}

/// There is no other niceness to be had. EPERM is what lets `nice` go on and run its command.
pub fn sys_setpriority(which: u32, id: Pid, niceness: i32) -> SysResult {
    sys_getpriority(which, id)?;
    if niceness == 0 { Ok(0) } else { Err(EPERM) }
}

/// With one CPU, every other thread has been through a context switch since it last ran, and that is a
/// full barrier. So there is nothing to do, and nothing to register for.
pub fn sys_membarrier(command: u32, flags: u32, _cpu: i32) -> SysResult {
    const COMMANDS: u32 = 0x7f;
    match command {
        _ if flags != 0 => Err(EINVAL),
        0 => Ok(COMMANDS as u64),
        _ if command.is_power_of_two() && command & COMMANDS != 0 => Ok(0),
        _ => Err(EINVAL),
    }
}
