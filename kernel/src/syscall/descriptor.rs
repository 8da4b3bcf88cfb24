//! Closing and copying descriptors, and making pipes.

use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::fs::pipe;
use crate::process::{caller, current};

pub fn sys_close(fd: i32) -> SysResult {
    current().process.close(fd).map(|()| 0)
}

pub fn sys_dup(fd: i32) -> SysResult {
    caller::add_file(caller::file_even_path(fd)?, false)
}

pub fn sys_dup2(old: i32, new: i32) -> SysResult {
    if old == new {
        return caller::file_even_path(old).map(|_| new as u64);
    }
    sys_dup3(old, new, 0)
}

pub fn sys_dup3(old: i32, new: i32, flags: u32) -> SysResult {
    if old == new || flags & !O_CLOEXEC != 0 {
        return Err(EINVAL);
    }
    caller::put_file(new, caller::file_even_path(old)?, flags != 0)
}

pub fn sys_pipe(ends: UserPtr) -> SysResult {
    sys_pipe2(ends, 0)
}

pub fn sys_pipe2(ends: UserPtr, flags: u32) -> SysResult {
    if flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
        return Err(EINVAL);
    }
    caller::add_pair(pipe::new(caller::user(), flags & O_NONBLOCK)?, flags & O_CLOEXEC != 0, ends)
}
