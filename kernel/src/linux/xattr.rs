//! Extended attributes. No file has any, as on a file system without them: the list is empty, and
//! asking for one or setting one is not supported.

use abi::errno::{E2BIG, EOPNOTSUPP, Errno};
use arch::uaccess::UserPtr;
use linux_raw_sys::general::{AT_FDCWD, XATTR_SIZE_MAX};

use crate::{memory::user_string::read_path, process::caller, syscall::SysResult};

fn check(path: UserPtr, follow: bool) -> Result<(), Errno> {
    caller::find(AT_FDCWD, &read_path(path)?, follow).map(drop)
}

fn check_value(value: UserPtr, size: usize) -> Result<(), Errno> {
    if size > XATTR_SIZE_MAX as usize {
        return Err(E2BIG);
    }
    (0..size).try_for_each(|at| value.plus(at).read::<u8>().map(drop))
}

pub fn sys_getxattr(path: UserPtr, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name).and_then(|_| check(path, true)).and(Err(EOPNOTSUPP))
}

pub fn sys_lgetxattr(path: UserPtr, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name).and_then(|_| check(path, false)).and(Err(EOPNOTSUPP))
}

pub fn sys_fgetxattr(fd: i32, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name).and(caller::file(fd)).and(Err(EOPNOTSUPP))
}

pub fn sys_setxattr(
    path: UserPtr,
    name: UserPtr,
    value: UserPtr,
    size: usize,
    _flags: u32,
) -> SysResult {
    check_value(value, size).and_then(|()| sys_getxattr(path, name, value, size))
}

pub fn sys_lsetxattr(
    path: UserPtr,
    name: UserPtr,
    value: UserPtr,
    size: usize,
    _flags: u32,
) -> SysResult {
    check_value(value, size).and_then(|()| sys_lgetxattr(path, name, value, size))
}

pub fn sys_fsetxattr(
    fd: i32,
    name: UserPtr,
    value: UserPtr,
    size: usize,
    _flags: u32,
) -> SysResult {
    check_value(value, size).and_then(|()| sys_fgetxattr(fd, name, value, size))
}

pub fn sys_listxattr(path: UserPtr, _list: UserPtr, _size: usize) -> SysResult {
    check(path, true).map(|()| 0)
}

pub fn sys_llistxattr(path: UserPtr, _list: UserPtr, _size: usize) -> SysResult {
    check(path, false).map(|()| 0)
}

pub fn sys_flistxattr(fd: i32, _list: UserPtr, _size: usize) -> SysResult {
    caller::file(fd).map(|_| 0)
}
