//! Changing a file's permissions, owner, size and times.

use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use alloc::rc::Rc;
use arch::{clock, uaccess::UserPtr};
use core::ops::Range;
use linux_raw_sys::general::*;

use super::{SysResult, io::room_below_limit, timespec::Timespec};
use crate::fs::{Inode, Name, Volume, events::announce, ext3};
use crate::memory::{PageCache, page_up, user_string::read_path};
use crate::process::{self, caller, current};

/// As an id: leave it as it is.
pub const UNCHANGED: u32 = u32::MAX;

pub fn sys_umask(mask: u32) -> SysResult {
    Ok(current().process.umask.replace(mask & 0o777) as u64)
}

pub fn sys_chmod(path: UserPtr, mode: u32) -> SysResult {
    sys_fchmodat(AT_FDCWD, path, mode)
}

pub fn sys_fchmodat(start: i32, path: UserPtr, mode: u32) -> SysResult {
    change_mode(&*caller::find(start, &read_path(path)?, true)?, mode)
}

pub fn sys_fchmod(fd: i32, mode: u32) -> SysResult {
    change_mode(&caller::file(fd)?.name, mode)
}

fn change_mode(name: &Name, mut mode: u32) -> SysResult {
    let (inode, user) = (&name.inode, caller::user());
    check_changeable(inode)?;
    if !user.is_root() && user.gid != inode.gid.get() {
        mode &= !S_ISGID;
    }
    inode.mode.set(inode.mode.get() & S_IFMT | mode & 0o7777);
    changed(name)
}

fn changed(name: &Name) -> SysResult {
    name.inode.mark_changed();
    announce(name, IN_ATTRIB);
    ext3::commit_if_recording();
    Ok(0)
}

fn check_changeable(inode: &Inode) -> Result<(), Errno> {
    match inode.volume {
        Volume { is_read_only: true, .. } => Err(EROFS),
        // What is in /proc is made anew at each look, so a change there would not last.
        Volume { is_made_up: true, .. } => Err(EPERM),
        _ => {
            inode.check_flags(FS_IMMUTABLE_FL | FS_APPEND_FL).and(inode.check_owner(caller::user()))
        }
    }
}

pub fn sys_chown(path: UserPtr, uid: u32, gid: u32) -> SysResult {
    sys_fchownat(AT_FDCWD, path, uid, gid, 0)
}

pub fn sys_lchown(path: UserPtr, uid: u32, gid: u32) -> SysResult {
    sys_fchownat(AT_FDCWD, path, uid, gid, AT_SYMLINK_NOFOLLOW)
}

pub fn sys_fchownat(start: i32, path: UserPtr, uid: u32, gid: u32, flags: u32) -> SysResult {
    change_owner(&*caller::find_with_flags(start, &read_path(path)?, flags)?, uid, gid)
}

pub fn sys_fchown(fd: i32, uid: u32, gid: u32) -> SysResult {
    change_owner(&caller::file(fd)?.name, uid, gid)
}

fn change_owner(name: &Name, uid: u32, gid: u32) -> SysResult {
    let inode = &name.inode;
    inode.check_flags(FS_IMMUTABLE_FL)?;
    if (uid, gid) == (UNCHANGED, UNCHANGED) && check_changeable(inode) == Err(EPERM) {
        return Ok(0);
    }
    check_changeable(inode)?;
    let user = caller::user();
    let uid = if uid == UNCHANGED { inode.uid.get() } else { uid };
    let gid = if gid == UNCHANGED { inode.gid.get() } else { gid };
    let is_own_group = gid == inode.gid.get() || gid == user.gid;
    if !(user.is_root() || uid == inode.uid.get() && is_own_group) {
        return Err(EPERM);
    }
    inode.uid.set(uid);
    inode.gid.set(gid);
    if !inode.is(S_IFDIR) {
        inode.drop_set_id_bits();
    }
    changed(name)
}

pub fn sys_truncate(path: UserPtr, size: i64) -> SysResult {
    let size = u64::try_from(size).map_err(|_| EINVAL)?;
    let name = caller::find(AT_FDCWD, &read_path(path)?, true)?;
    let inode = &name.inode;
    if inode.is(S_IFDIR) {
        return Err(EISDIR);
    }
    inode.check_access(caller::user(), W_OK)?;
    inode.check_not_running()?;
    change_size(&name, size)
}

pub fn sys_ftruncate(fd: i32, size: i64) -> SysResult {
    let size = u64::try_from(size).map_err(|_| EINVAL)?;
    let file = caller::file(fd)?;
    if file.can_write { change_size(&file.name, size) } else { Err(EINVAL) }
}

pub fn change_size(name: &Name, size: u64) -> SysResult {
    name.inode.check_flags(FS_APPEND_FL)?;
    let _guard = name.inode.lock_io();
    set_size(name, size)
}

pub fn grow_to(name: &Name, size: u64) -> SysResult {
    let _guard = name.inode.lock_io();
    if size > name.inode.size() { set_size(name, size) } else { Ok(0) }
}

fn set_size(name: &Name, size: u64) -> SysResult {
    let inode = &name.inode;
    let (pages, old_size) = (inode.pages.as_ref().ok_or(EINVAL)?, inode.size());
    if size > old_size {
        room_below_limit(size - 1)?;
    }
    inode.ops.truncate(inode, size)?;
    note_rewrite(name);
    if size < old_size {
        unmap_everywhere(pages, page_up(size)..u64::MAX);
    }
    Ok(0)
}

pub fn note_rewrite(name: &Name) {
    name.inode.mark_modified();
    if !caller::user().is_root() {
        name.inode.drop_set_id_bits();
    }
    announce(name, IN_MODIFY);
}

pub fn unmap_everywhere(pages: &Rc<PageCache>, lost: Range<u64>) {
    // Any owner of the pages but the inode is a mapping.
    if Rc::strong_count(pages) > 1 {
        for memory in process::all().iter().filter_map(|process| process.space.lock().clone()) {
            memory.lock().drop_pages(pages, lost.clone());
        }
    }
}

pub fn sys_utimensat(start: i32, path: UserPtr, times: UserPtr, flags: u32) -> SysResult {
    let now = Timespec { seconds: 0, nanos: UTIME_NOW as i64 };
    let times: [Timespec; 2] = times.read_if_given()?.unwrap_or([now; 2]);
    let both_are = |special: u32| times.iter().all(|time| time.nanos == special as i64);
    if both_are(UTIME_OMIT) {
        return Ok(0);
    }
    let name = if path.is_null() && start != AT_FDCWD {
        caller::file(start)?.name.clone()
    } else {
        caller::find_with_flags(start, &read_path(path)?, flags)?
    };
    let inode = &name.inode;

    let (accessed, modified) =
        (new_time(times[0], inode.accessed.get())?, new_time(times[1], inode.modified.get())?);
    // Whoever may write a file may also say that it was written now.
    if both_are(UTIME_NOW) {
        check_changeable(inode).or(inode.check_access(caller::user(), W_OK))
    } else {
        check_changeable(inode)
    }?;
    inode.accessed.set(accessed);
    inode.modified.set(modified);
    ext3::note_times_set(inode);
    changed(&name)
}

fn new_time(time: Timespec, old: i64) -> Result<i64, Errno> {
    match u32::try_from(time.nanos) {
        Ok(UTIME_OMIT) => Ok(old),
        Ok(UTIME_NOW) => Ok(clock::real_date() as i64),
        Ok(0..1_000_000_000) => {
            Ok(time.seconds.saturating_mul(NANOS_PER_SECOND as i64).saturating_add(time.nanos))
        }
        _ => Err(EINVAL),
    }
}
