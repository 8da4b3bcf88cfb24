//! User and group ids, process groups and sessions.

use abi::errno::*;
use arch::uaccess::UserPtr;

use super::{SysResult, attributes::UNCHANGED};
use crate::process::{self, Credentials, Ids, Pid, caller, current};

pub fn sys_getuid() -> SysResult {
    Ok(caller::credentials().user.real as u64)
}

pub fn sys_geteuid() -> SysResult {
    Ok(caller::credentials().user.effective as u64)
}

pub fn sys_getgid() -> SysResult {
    Ok(caller::credentials().group.real as u64)
}

pub fn sys_getegid() -> SysResult {
    Ok(caller::credentials().group.effective as u64)
}

pub fn sys_setuid(id: u32) -> SysResult {
    set_user(with_id(caller::credentials().user, id)?)
}

pub fn sys_setgid(id: u32) -> SysResult {
    set_group(with_id(caller::credentials().group, id)?)
}

/// Root gives up all three ids for good. Anyone else only changes who they act as.
fn with_id(old: Ids, id: u32) -> Result<Ids, Errno> {
    if id == UNCHANGED {
        Err(EINVAL)
    } else if caller::credentials().is_root() {
        Ok(Ids::all(id))
    } else if id == old.real || id == old.saved {
        Ok(Ids { effective: id, ..old })
    } else {
        Err(EPERM)
    }
}

pub fn set_user(user: Ids) -> SysResult {
    current().process.credentials.set(Credentials { user, ..caller::credentials() });
    Ok(0)
}

pub fn set_group(group: Ids) -> SysResult {
    current().process.credentials.set(Credentials { group, ..caller::credentials() });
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
    Ok(process::find_or_current(pid)?.group() as u64)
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
    target.set_group(group);
    Ok(0)
}

pub fn sys_setsid() -> SysResult {
    let me = current().process.clone();
    if !process::in_group(me.pid).is_empty() {
        return Err(EPERM);
    }
    me.session.set(me.pid);
    me.set_group(me.pid);
    Ok(me.pid as u64)
}
