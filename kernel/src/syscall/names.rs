//! Making, moving and removing names in directories.

use abi::errno::*;
use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::arch::{sync::Lock, uaccess::UserPtr};
use crate::fs::path::{self, Place};
use crate::fs::{self, Content, Inode, directory, pipe::Pipe};
use crate::memory::user_string::read_path;
use crate::process::current;

/// These calls are about the name itself, so they never follow a symlink at the end.
fn place(start: i32, path: UserPtr) -> Result<Place, Errno> {
    path::resolve(start, &read_path(path)?, false)
}

pub fn sys_mkdir(path: UserPtr, mode: u32) -> SysResult {
    sys_mkdirat(AT_FDCWD, path, mode)
}

pub fn sys_mkdirat(start: i32, path: UserPtr, mode: u32) -> SysResult {
    directory::create(
        &place(start, path)?,
        S_IFDIR | mode & 0o1777,
        Content::Directory(Lock::default()),
    )
    .map(|_| 0)
}

pub fn sys_mknod(path: UserPtr, mode: u32, device: u32) -> SysResult {
    sys_mknodat(AT_FDCWD, path, mode, device)
}

pub fn sys_mknodat(start: i32, path: UserPtr, mode: u32, _device: u32) -> SysResult {
    let (kind, content) = match mode & S_IFMT {
        0 | S_IFREG => (S_IFREG, Content::File(Lock::default())),
        S_IFIFO => (S_IFIFO, Content::Pipe(Pipe::default())),
        S_IFCHR | S_IFBLK | S_IFSOCK | S_IFDIR => return Err(EPERM),
        _ => return Err(EINVAL),
    };
    directory::create(&place(start, path)?, kind | mode & 0o7777, content).map(|_| 0)
}

pub fn sys_symlink(target: UserPtr, path: UserPtr) -> SysResult {
    sys_symlinkat(target, AT_FDCWD, path)
}

pub fn sys_symlinkat(target: UserPtr, start: i32, path: UserPtr) -> SysResult {
    let target = read_path(target)?;
    if target.is_empty() {
        return Err(ENOENT);
    }
    directory::create(&place(start, path)?, S_IFLNK | 0o777, Content::Symlink(target)).map(|_| 0)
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
    if flags & !AT_SYMLINK_FOLLOW != 0 {
        return Err(EINVAL);
    }
    let inode = path::find(old_start, &read_path(old)?, flags != 0)?;
    let new = place(new_start, new)?;
    directory::check_can_add(&new, false)?;
    match inode.content {
        Content::Proc(_) => return Err(EXDEV),
        Content::Directory(_) => return Err(EPERM),
        _ if inode.links.get() == 0 => return Err(ENOENT),
        _ => directory::insert(&new.parent, &new.name, &inode),
    }
    inode.mark_changed();
    new.parent.mark_modified();
    Ok(0)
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
    let (place, wants_directory) = (place(start, path)?, flags != 0);
    match place.name.as_slice() {
        b"." | b".." if !wants_directory => return Err(EISDIR),
        b"." => return Err(EINVAL),
        b".." => return Err(ENOTEMPTY),
        _ => check_removable(&place.parent, &*place.existing()?, wants_directory)?,
    }
    directory::remove(&place.parent, &place.name);
    Ok(0)
}

fn check_removable(parent: &Inode, inode: &Inode, as_directory: bool) -> Result<(), Errno> {
    directory::check_can_remove(parent, inode)?;
    match (as_directory, inode.is(S_IFDIR)) {
        (false, true) => Err(EISDIR),
        (true, false) => Err(ENOTDIR),
        (true, true) if !directory::is_empty(inode) => Err(ENOTEMPTY),
        _ => Ok(()),
    }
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
    if flags & !RENAME_NOREPLACE != 0 {
        return Err(EINVAL);
    }
    let (old, new) = (place(old_start, old)?, place(new_start, new)?);
    if old.is_dots() || new.is_dots() {
        return Err(EBUSY);
    }
    let inode = old.existing()?;
    let is_directory = inode.is(S_IFDIR);
    match &new.inode {
        Some(_) if flags != 0 => return Err(EEXIST),
        _ if new.ends_in_slash && !is_directory => return Err(ENOTDIR),
        _ if is_inside(&new.parent, &inode) => return Err(EINVAL),
        Some(target) if Rc::ptr_eq(target, &inode) => return Ok(0),
        Some(target) if is_inside(&old.parent, target) => return Err(ENOTEMPTY),
        Some(target) => check_removable(&new.parent, target, is_directory)?,
        None => directory::check_can_add(&new, is_directory)?,
    }
    directory::check_can_remove(&old.parent, &inode)?;

    directory::remove(&old.parent, &old.name);
    directory::remove(&new.parent, &new.name);
    directory::insert(&new.parent, &new.name, &inode);
    new.parent.mark_modified();
    Ok(0)
}

/// Is `directory` the same as `ancestor`, or anywhere below it?
fn is_inside(directory: &Rc<Inode>, ancestor: &Rc<Inode>) -> bool {
    let mut step = directory.clone();
    while !Rc::ptr_eq(&step, ancestor) {
        match directory::lookup(&step, b"..") {
            Some(parent) if !Rc::ptr_eq(&step, &fs::root()) => step = parent,
            _ => return false,
        }
    }
    true
}

pub fn sys_chdir(path: UserPtr) -> SysResult {
    change_directory(path::find(AT_FDCWD, &read_path(path)?, true)?)
}

pub fn sys_fchdir(fd: i32) -> SysResult {
    let file = fs::file_even_path(fd)?;
    change_directory(file.inode.clone())
}

fn change_directory(inode: Rc<Inode>) -> SysResult {
    if !inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    inode.check_access(X_OK)?;
    *current().process.directory.lock() = inode;
    Ok(0)
}
