//! Newer and rarer calls about files.

use abi::PAGE_SIZE;
use abi::errno::*;
use linux_raw_sys::{general::*, ioctl};

use super::terminal;
use crate::arch::{frames, plain::Plain, uaccess::UserPtr};
use crate::fs::{self, Content, Device, FileData, Inode, console, disk, input, path};
use crate::memory::user_string::read_path;
use crate::process::current;
use crate::syscall::{SysResult, descriptor::sys_fcntl, status::describe};

pub fn sys_statx(start: i32, path: UserPtr, flags: u32, mask: u32, result: UserPtr) -> SysResult {
    if mask & STATX__RESERVED != 0 {
        return Err(EINVAL);
    }
    let stat = describe(&*path::find_with_flags(
        start,
        &read_path(path)?,
        flags & !(AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE),
    )?);
    let time = |seconds: u64, nanos: u64| statx_timestamp {
        tv_sec: seconds as i64,
        tv_nsec: nanos as u32,
        __reserved: 0,
    };
    let answer = statx {
        stx_mask: STATX_BASIC_STATS,
        stx_blksize: stat.st_blksize as u32,
        stx_nlink: stat.st_nlink as u32,
        stx_uid: stat.st_uid,
        stx_gid: stat.st_gid,
        stx_mode: stat.st_mode as u16,
        stx_ino: stat.st_ino,
        stx_size: stat.st_size as u64,
        stx_blocks: stat.st_blocks as u64,
        stx_atime: time(stat.st_atime, stat.st_atime_nsec),
        stx_mtime: time(stat.st_mtime, stat.st_mtime_nsec),
        stx_ctime: time(stat.st_ctime, stat.st_ctime_nsec),
        stx_rdev_major: stat.st_rdev as u32 >> 8,
        stx_rdev_minor: stat.st_rdev as u32 & 0xff,
        stx_dev_minor: stat.st_dev as u32,
        ..statx::zeroed()
    };
    result.write(&answer).map(|()| 0)
}

pub fn sys_statfs(path: UserPtr, result: UserPtr) -> SysResult {
    result.write(&file_system(&*path::find(AT_FDCWD, &read_path(path)?, true)?)).map(|()| 0)
}

pub fn sys_fstatfs(fd: i32, result: UserPtr) -> SysResult {
    let file = fs::file_even_path(fd)?;
    result.write(&file_system(&file.inode)).map(|()| 0)
}

fn file_system(inode: &Inode) -> statfs {
    const FLAGS_ARE_VALID: i64 = 0x20;
    let (kind, total, free) = match inode.content {
        Content::Proc(_) => (PROC_SUPER_MAGIC, 0, 0),
        _ if inode.is(S_IFIFO) && inode.links.get() == 0 => (PIPEFS_MAGIC, 0, 0),
        _ => (TMPFS_MAGIC, frames::total_pages() as i64, FileData::free_pages() as i64),
    };
    statfs {
        f_type: kind as i64,
        f_bsize: PAGE_SIZE as i64,
        f_frsize: PAGE_SIZE as i64,
        f_blocks: total,
        f_bfree: free,
        f_bavail: free,
        f_files: total,
        f_ffree: free,
        f_namelen: NAME_MAX as i64,
        f_flags: FLAGS_ARE_VALID,
        ..statfs::zeroed()
    }
}

/// Only a hint, and everything is in memory already.
pub fn sys_fadvise64(fd: i32, _offset: i64, length: i64, advice: u32) -> SysResult {
    if fs::file(fd)?.inode.is(S_IFIFO) {
        return Err(ESPIPE);
    }
    if length < 0 || advice > POSIX_FADV_NOREUSE { Err(EINVAL) } else { Ok(0) }
}

pub fn sys_close_range(first: u32, last: u32, flags: u32) -> SysResult {
    const ONLY_ON_EXEC: u32 = 4;
    if first > last || flags & !ONLY_ON_EXEC != 0 {
        return Err(EINVAL);
    }
    let thread = current();
    let mut files = thread.process.files.lock();
    for fd in (0..files.end()).filter(|fd| (first..=last).contains(&(*fd as u32))) {
        match files.descriptor(fd) {
            Ok(descriptor) if flags == ONLY_ON_EXEC => descriptor.close_on_exec = true,
            _ => _ = files.close(fd),
        }
    }
    Ok(0)
}

pub fn sys_ioctl(fd: i32, request: u32, argument: UserPtr) -> SysResult {
    let file = fs::file(fd)?;
    match (request, &file.inode.content) {
        (ioctl::FIOCLEX, _) => return sys_fcntl(fd, F_SETFD, FD_CLOEXEC as u64),
        (ioctl::FIONCLEX, _) => return sys_fcntl(fd, F_SETFD, 0),
        (ioctl::FIONBIO, _) => {
            let flag = if argument.read::<i32>()? != 0 { O_NONBLOCK } else { 0 };
            file.flags.set(file.flags.get() & !O_NONBLOCK | flag);
        }
        (ioctl::FIONREAD, Content::Pipe(pipe)) => argument.write(&(pipe.len() as u32))?,
        (ioctl::FIONREAD, Content::File(_)) => {
            argument.write(&(file.inode.size().wrapping_sub(file.offset.get()) as u32))?
        }
        (ioctl::FIONREAD, Content::Device(Device::Stream(stream))) => {
            let count = if console::is_input(*stream) { input::count_waiting()? } else { 0 };
            argument.write(&(count as u32))?
        }
        (ioctl::BLKGETSIZE64, Content::Device(Device::Disk)) => argument.write(&disk::size())?,
        (ioctl::BLKSSZGET, Content::Device(Device::Disk)) => argument.write(&512u32)?,
        (_, Content::Device(Device::Stream(console::TERMINAL))) => {
            terminal::ioctl(request, argument)?
        }
        _ => return Err(ENOTTY),
    }
    Ok(0)
}

/// No file has extended attributes, as on a file system without them.
pub fn sys_getxattr(path: UserPtr, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name)?;
    path::find(AT_FDCWD, &read_path(path)?, true).and(Err(EOPNOTSUPP))
}

pub fn sys_lgetxattr(path: UserPtr, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name)?;
    path::find(AT_FDCWD, &read_path(path)?, false).and(Err(EOPNOTSUPP))
}
