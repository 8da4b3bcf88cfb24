//! fcntl: many small things to do with a descriptor.

use abi::errno::*;
use alloc::rc::Rc;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use super::locks;
use super::signal_owner::{self, Signaller};
use crate::fs::{File, pipe};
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
        _ if file.has(O_PATH) => Err(EBADF),
        F_SETFL => set_flags(fd, &file, value),
        F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW => {
            locks::fcntl(fd, command, UserPtr(argument))
        }
        F_GETPIPE_SZ | F_SETPIPE_SZ => pipe_size(&file, (command == F_SETPIPE_SZ).then_some(value)),
        F_GETOWN | F_SETOWN | F_GETOWN_EX | F_SETOWN_EX | F_GETSIG | F_SETSIG => {
            about_owner(&*signal_owner::of(&file)?, command, argument)
        }
        _ => Err(EINVAL),
    }
}

pub fn set_flags(fd: i32, file: &Rc<File>, flags: u32) -> SysResult {
    if flags & O_DIRECT != 0 {
        return Err(EINVAL);
    }
    if (flags ^ file.flags.get()) & O_APPEND != 0 {
        file.inode.check_flags(FS_APPEND_FL)?;
    }
    if flags & O_NOATIME != 0 && !file.has(O_NOATIME) {
        file.inode.check_owner(caller::user())?;
    }
    let mut changeable = O_APPEND | O_NONBLOCK | O_NOATIME;
    if file.ops.queue().is_some() && (flags ^ file.flags.get()) & FASYNC != 0 {
        signal_owner::of(file)?.fd.set(fd);
        changeable |= FASYNC;
    }
    file.flags.set(file.flags.get() & !changeable | flags & changeable);
    Ok(0)
}

fn pipe_size(file: &File, new: Option<u32>) -> SysResult {
    const MOST: u32 = 1 << 20;
    match (file.as_kind::<pipe::End>(), new) {
        // The host's streams look like pipes.
        (None, None) if file.inode.is(S_IFIFO) => Ok(pipe::USUAL_CAPACITY as u64),
        (None, _) => Err(EBADF),
        (Some(_), Some(size)) if size > MOST => Err(if size > 1 << 31 { EINVAL } else { EPERM }),
        (Some(end), Some(size)) => end.set_capacity(size as usize).map(|()| end.capacity() as u64),
        (Some(end), None) => Ok(end.capacity() as u64),
    }
}

fn about_owner(signaller: &Signaller, command: u32, argument: u64) -> SysResult {
    let ([kind, id], value) = (signaller.owner.get(), argument as i32);
    match command {
        F_GETOWN => return Ok(if kind == F_OWNER_PGRP as i32 { -id } else { id } as u64),
        F_GETSIG => return Ok(signaller.number.get() as u64),
        F_GETOWN_EX => UserPtr(argument).write(&[kind, id])?,
        F_SETOWN if value < 0 => {
            signaller.set_owner(F_OWNER_PGRP, value.checked_neg().ok_or(EINVAL)?)?
        }
        F_SETOWN => signaller.set_owner(F_OWNER_PID, value)?,
        F_SETOWN_EX => {
            let [kind, id]: [i32; 2] = UserPtr(argument).read()?;
            signaller.set_owner(kind as u32, id)?
        }
        _ if value as u32 > _NSIG => return Err(EINVAL),
        _ => signaller.number.set(value as u32),
    }
    Ok(0)
}
