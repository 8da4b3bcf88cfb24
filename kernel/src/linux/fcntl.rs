//! fcntl: many small things to do with a descriptor.

use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use super::locks;
use crate::fs::pipe;
use crate::process::{caller, current};
use crate::syscall::SysResult;

pub fn sys_fcntl(fd: i32, command: u32, argument: u64) -> SysResult {
    let thread = current();
    let file = caller::file_even_path(fd)?;
    let value = argument as u32;
    match command {
        F_DUPFD | F_DUPFD_CLOEXEC if value >= caller::fd_limit() as u32 => Err(EINVAL),
        F_DUPFD | F_DUPFD_CLOEXEC => {
            caller::put_file(caller::free_fd(value as i32)?, file, command == F_DUPFD_CLOEXEC)
        }
        F_GETFD => Ok(thread.process.files.lock().descriptor(fd)?.close_on_exec as u64),
        F_SETFD => {
            thread.process.files.lock().descriptor(fd)?.close_on_exec = value & FD_CLOEXEC != 0;
            Ok(0)
        }
        F_GETFL => Ok(file.flags.get() as u64),
        F_SETFL if value & (FASYNC | O_DIRECT) != 0 => Err(EINVAL),
        F_SETFL => {
            let changeable = O_APPEND | O_NONBLOCK | O_NOATIME;
            caller::file(fd)?.flags.set(file.flags.get() & !changeable | value & changeable);
            Ok(0)
        }
        F_GETLK | F_SETLK | F_SETLKW => locks::fcntl(fd, command, UserPtr(argument)),
        F_GETPIPE_SZ if file.inode.is(S_IFIFO) => Ok(pipe::CAPACITY as u64),
        F_GETPIPE_SZ => Err(EBADF),
        _ => Err(EINVAL),
    }
}
