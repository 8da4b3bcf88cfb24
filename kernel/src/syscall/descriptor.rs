//! Closing, copying and adjusting descriptors, and making pipes.

use abi::errno::*;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::arch::uaccess::UserPtr;
use crate::fs::{self, Content, FdTable, File, Inode, pipe};
use crate::linux::locks;
use crate::process::{Credentials, current};

pub fn sys_close(fd: i32) -> SysResult {
    current().process.files.lock().close(fd).map(|()| 0)
}

pub fn sys_dup(fd: i32) -> SysResult {
    let thread = current();
    let mut files = thread.process.files.lock();
    let file = files.get(fd).cloned().ok_or(EBADF)?;
    files.add(file, false)
}

pub fn sys_dup2(old: i32, new: i32) -> SysResult {
    if old == new {
        return fs::file_even_path(old).map(|_| new as u64);
    }
    sys_dup3(old, new, 0)
}

pub fn sys_dup3(old: i32, new: i32, flags: u32) -> SysResult {
    if old == new || flags & !O_CLOEXEC != 0 {
        return Err(EINVAL);
    }
    let thread = current();
    let mut files = thread.process.files.lock();
    let file = files.get(old).cloned().ok_or(EBADF)?;
    files.put(new, file, flags != 0)
}

pub fn sys_pipe(ends: UserPtr) -> SysResult {
    sys_pipe2(ends, 0)
}

pub fn sys_pipe2(ends: UserPtr, flags: u32) -> SysResult {
    if flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
        return Err(EINVAL);
    }
    let thread = current();
    let mut files = thread.process.files.lock();
    let read_end = files.lowest_free(0)?;
    let write_end = files.lowest_free(read_end + 1)?;
    // First, so that a bad pointer leaves no descriptors open that the program does not know of.
    ends.write(&[read_end, write_end])?;

    let inode = Inode::owned_by(
        Credentials::of_caller(),
        S_IFIFO | 0o600,
        Content::Pipe(pipe::Pipe::default()),
    );
    for (fd, access) in [(write_end, O_WRONLY), (read_end, O_RDONLY)] {
        let file = File::new(inode.clone(), access | flags & O_NONBLOCK);
        if let Content::Pipe(pipe) = &inode.content {
            pipe.end_opened(&file);
        }
        files.put(fd, file, flags & O_CLOEXEC != 0)?;
    }
    Ok(0)
}

pub fn sys_fcntl(fd: i32, command: u32, argument: u64) -> SysResult {
    let thread = current();
    let file = fs::file_even_path(fd)?;
    let value = argument as u32;
    match command {
        F_DUPFD | F_DUPFD_CLOEXEC if value >= FdTable::limit() as u32 => Err(EINVAL),
        F_DUPFD | F_DUPFD_CLOEXEC => {
            let mut files = thread.process.files.lock();
            let new = files.lowest_free(value as i32)?;
            files.put(new, file, command == F_DUPFD_CLOEXEC)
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
            fs::file(fd)?.flags.set(file.flags.get() & !changeable | value & changeable);
            Ok(0)
        }
        F_GETLK | F_SETLK | F_SETLKW => locks::fcntl(&*fs::file(fd)?, command, UserPtr(argument)),
        F_GETPIPE_SZ if file.inode.is(S_IFIFO) => Ok(pipe::CAPACITY as u64),
        F_GETPIPE_SZ => Err(EBADF),
        _ => Err(EINVAL),
    }
}
