//! The calls that set a process's real, effective and saved ids separately.

use abi::errno::*;
use arch::uaccess::UserPtr;

use crate::process::{Ids, caller};
use crate::syscall::identity::{set_group, set_user};
use crate::syscall::{SysResult, attributes::UNCHANGED};

pub fn sys_getresuid(real: UserPtr, effective: UserPtr, saved: UserPtr) -> SysResult {
    report(caller::credentials().user, [real, effective, saved])
}

pub fn sys_getresgid(real: UserPtr, effective: UserPtr, saved: UserPtr) -> SysResult {
    report(caller::credentials().group, [real, effective, saved])
}

fn report(ids: Ids, [real, effective, saved]: [UserPtr; 3]) -> SysResult {
    real.write(&ids.real)?;
    effective.write(&ids.effective)?;
    saved.write(&ids.saved).map(|()| 0)
}

pub fn sys_setresuid(real: u32, effective: u32, saved: u32) -> SysResult {
    set_user(with_three(caller::credentials().user, real, effective, saved)?)
}

pub fn sys_setresgid(real: u32, effective: u32, saved: u32) -> SysResult {
    set_group(with_three(caller::credentials().group, real, effective, saved)?)
}

pub fn sys_setreuid(real: u32, effective: u32) -> SysResult {
    set_user(with_two(caller::credentials().user, real, effective)?)
}

pub fn sys_setregid(real: u32, effective: u32) -> SysResult {
    set_group(with_two(caller::credentials().group, real, effective)?)
}

/// Anyone but root may only shuffle the ids that they have.
fn with_three(old: Ids, real: u32, effective: u32, saved: u32) -> Result<Ids, Errno> {
    let choose = |new: u32, current: u32| match new {
        UNCHANGED => Ok(current),
        _ if old.contains(new) || caller::credentials().is_root() => Ok(new),
        _ => Err(EPERM),
    };
    Ok(Ids {
        real: choose(real, old.real)?,
        effective: choose(effective, old.effective)?,
        saved: choose(saved, old.saved)?,
    })
}

fn with_two(old: Ids, real: u32, effective: u32) -> Result<Ids, Errno> {
    let new = with_three(old, real, effective, UNCHANGED)?;
    let saves = real != UNCHANGED || (effective != UNCHANGED && effective != old.real);
    Ok(if saves { Ids { saved: new.effective, ..new } } else { new })
}

/// There are no supplementary groups, so only an empty list can be set.
pub fn sys_setgroups(count: u32, _list: UserPtr) -> SysResult {
    match count {
        _ if !caller::credentials().is_root() => Err(EPERM),
        0 => Ok(0),
        _ => Err(EINVAL),
    }
}
