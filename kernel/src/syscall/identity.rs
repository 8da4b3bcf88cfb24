//! User and group ids, process groups and sessions.

use abi::errno::*;

use super::{SysResult, attributes::UNCHANGED};
use crate::arch::uaccess::UserPtr;
use crate::process::{self, Credentials, Ids, Pid, current};

pub fn sys_getuid() -> SysResult {
    Ok(Credentials::of_caller().user.real as u64)
}

pub fn sys_geteuid() -> SysResult {
    Ok(Credentials::of_caller().user.effective as u64)
}

pub fn sys_getgid() -> SysResult {
    Ok(Credentials::of_caller().group.real as u64)
}

pub fn sys_getegid() -> SysResult {
    Ok(Credentials::of_caller().group.effective as u64)
}

pub fn sys_setuid(id: u32) -> SysResult {
    set_user(with_id(Credentials::of_caller().user, id)?)
}

pub fn sys_setgid(id: u32) -> SysResult {
    set_group(with_id(Credentials::of_caller().group, id)?)
}

/// Root gives up all three ids for good. Anyone else only changes who they act as.
fn with_id(old: Ids, id: u32) -> Result<Ids, Errno> {
    if id == UNCHANGED {
        Err(EINVAL)
    } else if Credentials::of_caller().is_root() {
        Ok(Ids::all(id))
    } else if id == old.real || id == old.saved {
        Ok(Ids { effective: id, ..old })
    } else {
        Err(EPERM)
    }
}

pub fn set_user(user: Ids) -> SysResult {
    current().process.credentials.set(Credentials { user, ..Credentials::of_caller() });
    Ok(0)
}

pub fn set_group(group: Ids) -> SysResult {
    current().process.credentials.set(Credentials { group, ..Credentials::of_caller() });
    Ok(0)
}

/// A process is in no group but its own, so the list is empty.
pub fn sys_getgroups(size: i32, _list: UserPtr) -> SysResult {
    if size < 0 { Err(EINVAL) } else { Ok(0) }
}

pub fn sys_getpgrp() -> SysResult {
    sys_getpgid(0)
}

pub fn sys_getpgid(pid: Pid) -> SysResult {
    Ok(process::find_or_current(pid)?.group.get() as u64)
}

pub fn sys_getsid(pid: Pid) -> SysResult {
    Ok(process::find_or_current(pid)?.session.get() as u64)
}

pub fn sys_setpgid(pid: Pid, group: Pid) -> SysResult {
    if group < 0 {
        return Err(EINVAL);
    }
    let (me, target) = (current().process.clone(), process::find_or_current(pid)?);
    let group = if group == 0 { target.pid } else { group };
    let is_child = target.parent.get() == me.pid;
    if !is_child && target.pid != me.pid {
        return Err(ESRCH);
    }
    if target.session != me.session {
        return Err(EPERM);
    }
    if is_child && target.has_executed.get() {
        return Err(EACCES);
    }
    let exists = group == target.pid
        || process::in_group(group).iter().any(|member| member.session == me.session);
    if !exists || target.session.get() == target.pid {
        return Err(EPERM);
    }
    target.group.set(group);
    Ok(0)
}

pub fn sys_setsid() -> SysResult {
    let me = current().process.clone();
    if !process::in_group(me.pid).is_empty() {
        return Err(EPERM);
    }
    me.session.set(me.pid);
    me.group.set(me.pid);
    Ok(me.pid as u64)
}
