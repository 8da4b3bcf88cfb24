//! Making, moving and removing names in directories.

use abi::errno::*;
use alloc::rc::Rc;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::fs::{Name, directory, path::Place};
use crate::memory::user_string::read_path;
use crate::process::{caller, current};
use crate::sched::SleepLock;

/// Between finding that a name is free and taking it, a call may sleep. So a call that changes names
/// holds this from before it looks.
pub static CHANGING: SleepLock<()> = SleepLock::new(());

/// These calls are about the name itself, so they never follow a symlink at the end.
fn place(start: i32, path: UserPtr) -> Result<Place, Errno> {
    caller::resolve(start, &read_path(path)?, false)
}

/// `permissions` are as the program asked for them, before its umask.
pub fn create(place: &Place, kind: u32, permissions: u32) -> Result<Rc<Name>, Errno> {
    let mode = kind | permissions & 0o7777 & !current().process.umask.get();
    directory::create(caller::user(), place, mode, &[])
}

pub fn sys_mkdir(path: UserPtr, mode: u32) -> SysResult {
    sys_mkdirat(AT_FDCWD, path, mode)
}

pub fn sys_mkdirat(start: i32, path: UserPtr, mode: u32) -> SysResult {
    let _alone = CHANGING.lock();
    create(&place(start, path)?, S_IFDIR, mode & 0o1777).map(|_| 0)
}

pub fn sys_mknod(path: UserPtr, mode: u32, device: u32) -> SysResult {
    sys_mknodat(AT_FDCWD, path, mode, device)
}

pub fn sys_mknodat(start: i32, path: UserPtr, mode: u32, _device: u32) -> SysResult {
    let kind = match mode & S_IFMT {
        0 | S_IFREG => S_IFREG,
        kind @ (S_IFIFO | S_IFSOCK) => kind,
        S_IFCHR | S_IFBLK | S_IFDIR => return Err(EPERM),
        _ => return Err(EINVAL),
    };
    let _alone = CHANGING.lock();
    create(&place(start, path)?, kind, mode).map(|_| 0)
}

pub fn sys_symlink(target: UserPtr, path: UserPtr) -> SysResult {
    sys_symlinkat(target, AT_FDCWD, path)
}

pub fn sys_symlinkat(target: UserPtr, start: i32, path: UserPtr) -> SysResult {
    let target = read_path(target)?;
    if target.is_empty() {
        return Err(ENOENT);
    }
    let _alone = CHANGING.lock();
    directory::create(caller::user(), &place(start, path)?, S_IFLNK | 0o777, &target).map(|_| 0)
}

pub fn sys_link(old: UserPtr, new: UserPtr) -> SysResult {
    sys_linkat(AT_FDCWD, old, AT_FDCWD, new, 0)
}

pub fn sys_linkat(
    old_start: i32,
    old: UserPtr,
    new_start: i32,
    new: UserPtr,
    flags: u32,
) -> SysResult {
    if flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) != 0 {
        return Err(EINVAL);
    }
    let follow = if flags & AT_SYMLINK_FOLLOW != 0 { 0 } else { AT_SYMLINK_NOFOLLOW };
    let empty = if caller::user().is_root() { flags & AT_EMPTY_PATH } else { 0 };
    let _alone = CHANGING.lock();
    let old = caller::find_with_flags(old_start, &read_path(old)?, follow | empty)?;
    directory::link(caller::user(), &old, &place(new_start, new)?).map(|()| 0)
}

pub fn sys_unlink(path: UserPtr) -> SysResult {
    sys_unlinkat(AT_FDCWD, path, 0)
}

pub fn sys_rmdir(path: UserPtr) -> SysResult {
    sys_unlinkat(AT_FDCWD, path, AT_REMOVEDIR)
}

pub fn sys_unlinkat(start: i32, path: UserPtr, flags: u32) -> SysResult {
    if flags & !AT_REMOVEDIR != 0 {
        return Err(EINVAL);
    }
    let _alone = CHANGING.lock();
    directory::remove(caller::user(), &place(start, path)?, flags != 0).map(|()| 0)
}

pub fn sys_rename(old: UserPtr, new: UserPtr) -> SysResult {
    sys_renameat2(AT_FDCWD, old, AT_FDCWD, new, 0)
}

pub fn sys_renameat(old_start: i32, old: UserPtr, new_start: i32, new: UserPtr) -> SysResult {
    sys_renameat2(old_start, old, new_start, new, 0)
}

pub fn sys_renameat2(
    old_start: i32,
    old: UserPtr,
    new_start: i32,
    new: UserPtr,
    flags: u32,
) -> SysResult {
    if !matches!(flags, 0 | RENAME_NOREPLACE | RENAME_EXCHANGE) {
        return Err(EINVAL);
    }
    let _alone = CHANGING.lock();
    let old = place(old_start, old)?;
    // Linux looks for the old name before it minds the new one's length.
    let new = place(new_start, new)
        .map_err(|errno| old.existing().err().filter(|_| errno == ENAMETOOLONG).unwrap_or(errno))?;
    match flags {
        RENAME_EXCHANGE => directory::exchange(caller::user(), &old, &new).map(|()| 0),
        _ => directory::rename(caller::user(), &old, &new, flags == 0).map(|()| 0),
    }
}

pub fn sys_chdir(path: UserPtr) -> SysResult {
    change_directory(caller::find(AT_FDCWD, &read_path(path)?, true)?)
}

pub fn sys_fchdir(fd: i32) -> SysResult {
    change_directory(caller::file_even_path(fd)?.name.clone())
}

fn change_directory(name: Rc<Name>) -> SysResult {
    if !name.inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    name.inode.check_access(caller::user(), X_OK)?;
    *current().process.directory.lock() = name;
    Ok(0)
}
