//! Changing a file's permissions, owner, size and times.

use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::{SysResult, open::check_not_running};
use crate::arch::uaccess::UserPtr;
use crate::clock;
use crate::fs::{self, Content, Inode, file_data, path};
use crate::memory::user_string::read_path;
use crate::process::{Credentials, current};

/// As an id: leave it as it is.
pub const UNCHANGED: u32 = u32::MAX;

pub fn sys_umask(mask: u32) -> SysResult {
    Ok(current().process.umask.replace(mask & 0o777) as u64)
}

pub fn sys_chmod(path: UserPtr, mode: u32) -> SysResult {
    sys_fchmodat(AT_FDCWD, path, mode)
}

pub fn sys_fchmodat(start: i32, path: UserPtr, mode: u32) -> SysResult {
    change_mode(&*path::find(start, &read_path(path)?, true)?, mode)
}

pub fn sys_fchmod(fd: i32, mode: u32) -> SysResult {
    change_mode(&fs::file(fd)?.inode, mode)
}

fn change_mode(inode: &Inode, mode: u32) -> SysResult {
    check_changeable(inode)?;
    inode.mode.set(inode.mode.get() & S_IFMT | mode & 0o7777);
    inode.mark_changed();
    Ok(0)
}

/// What is in /proc is made anew at each look, so a change there would not last.
fn check_changeable(inode: &Inode) -> Result<(), Errno> {
    if matches!(inode.content, Content::Proc(_)) { Err(EPERM) } else { inode.check_owner() }
}

pub fn sys_chown(path: UserPtr, uid: u32, gid: u32) -> SysResult {
    sys_fchownat(AT_FDCWD, path, uid, gid, 0)
}

pub fn sys_lchown(path: UserPtr, uid: u32, gid: u32) -> SysResult {
    sys_fchownat(AT_FDCWD, path, uid, gid, AT_SYMLINK_NOFOLLOW)
}

pub fn sys_fchownat(start: i32, path: UserPtr, uid: u32, gid: u32, flags: u32) -> SysResult {
    change_owner(&*path::find_with_flags(start, &read_path(path)?, flags)?, uid, gid)
}

pub fn sys_fchown(fd: i32, uid: u32, gid: u32) -> SysResult {
    change_owner(&fs::file(fd)?.inode, uid, gid)
}

fn change_owner(inode: &Inode, uid: u32, gid: u32) -> SysResult {
    if (uid, gid) == (UNCHANGED, UNCHANGED) {
        return Ok(0);
    }
    check_changeable(inode)?;
    let caller = Credentials::of_caller();
    let uid = if uid == UNCHANGED { inode.uid.get() } else { uid };
    let gid = if gid == UNCHANGED { inode.gid.get() } else { gid };
    let is_own_group = gid == inode.gid.get() || gid == caller.group.effective;
    if !(caller.is_root() || uid == inode.uid.get() && is_own_group) {
        return Err(EPERM);
    }
    inode.uid.set(uid);
    inode.gid.set(gid);
    // Or giving a file away would be a way to become its new owner.
    if !inode.is(S_IFDIR) {
        let group_bit = if inode.mode.get() & S_IXGRP != 0 { S_ISGID } else { 0 };
        inode.mode.set(inode.mode.get() & !(S_ISUID | group_bit));
    }
    inode.mark_changed();
    Ok(0)
}

pub fn sys_truncate(path: UserPtr, size: i64) -> SysResult {
    let size = u64::try_from(size).map_err(|_| EINVAL)?;
    let inode = path::find(AT_FDCWD, &read_path(path)?, true)?;
    if inode.is(S_IFDIR) {
        return Err(EISDIR);
    }
    inode.check_access(W_OK)?;
    check_not_running(&inode)?;
    change_size(&inode, size)
}

pub fn sys_ftruncate(fd: i32, size: i64) -> SysResult {
    let size = u64::try_from(size).map_err(|_| EINVAL)?;
    let file = fs::file(fd)?;
    if file.can_write { change_size(&file.inode, size) } else { Err(EINVAL) }
}

fn change_size(inode: &Rc<Inode>, size: u64) -> SysResult {
    if !matches!(inode.content, Content::File(_)) {
        return Err(EINVAL);
    }
    if size > inode.size() {
        file_data::check_size(size)?;
    }
    inode.truncate(size);
    Ok(0)
}

pub fn sys_utimensat(start: i32, path: UserPtr, times: UserPtr, flags: u32) -> SysResult {
    let now = timespec { tv_sec: 0, tv_nsec: UTIME_NOW as i64 };
    let times: [timespec; 2] = times.read_if_given()?.unwrap_or([now; 2]);
    let both_are = |special: u32| times.iter().all(|time| time.tv_nsec == special as i64);
    if both_are(UTIME_OMIT) {
        return Ok(0);
    }
    let inode = if path.is_null() && start != AT_FDCWD {
        fs::file(start)?.inode.clone()
    } else {
        path::find_with_flags(start, &read_path(path)?, flags)?
    };

    let (accessed, modified) =
        (new_time(times[0], inode.accessed.get())?, new_time(times[1], inode.modified.get())?);
    // Whoever may write a file may also say that it was written now.
    if both_are(UTIME_NOW) {
        inode.check_owner().or(inode.check_access(W_OK))
    } else {
        check_changeable(&inode)
    }?;
    inode.accessed.set(accessed);
    inode.modified.set(modified);
    inode.mark_changed();
    Ok(0)
}

fn new_time(time: timespec, old: i64) -> Result<i64, Errno> {
    match u32::try_from(time.tv_nsec) {
        Ok(UTIME_OMIT) => Ok(old),
        Ok(UTIME_NOW) => Ok(clock::date() as i64),
        Ok(0..1_000_000_000) => {
            Ok(time.tv_sec.saturating_mul(NANOS_PER_SECOND as i64).saturating_add(time.tv_nsec))
        }
        _ => Err(EINVAL),
    }
}
