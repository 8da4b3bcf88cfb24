//! Newer and rarer calls about files.

use abi::PAGE_SIZE;
use abi::errno::*;
use arch::{frames, uaccess::UserPtr};
use linux_raw_sys::{general::*, ioctl};
use zerocopy::{Immutable, IntoBytes};

use super::fcntl::sys_fcntl;
use crate::fs::Volume;
use crate::memory::{PageCache, user_string::read_path};
use crate::process::{caller, current};
use crate::syscall::{SysResult, status::Stat, timespec::Timespec};

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
struct Statx {
    mask: u32,
    block_size: u32,
    attributes: u64,
    links: u32,
    uid: u32,
    gid: u32,
    mode: u32,
    inode: u64,
    size: u64,
    blocks: u64,
    attributes_mask: u64,
    /// Accessed, made, changed and modified.
    times: [Timespec; 4],
    /// Each is a major and a minor number.
    device: [u32; 2],
    volume: [u32; 2],
    unused: [u64; 14],
}

pub fn sys_statx(start: i32, path: UserPtr, flags: u32, mask: u32, result: UserPtr) -> SysResult {
    if mask & STATX__RESERVED != 0 {
        return Err(EINVAL);
    }
    let flags = flags & !(AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE);
    let inode = &caller::find_with_flags(start, &read_path(path)?, flags)?.inode;
    let stat = Stat::of(inode);
    let answer = Statx {
        mask: STATX_BASIC_STATS,
        block_size: stat.block_size as u32,
        links: inode.links.get(),
        uid: stat.uid,
        gid: stat.gid,
        mode: stat.mode,
        inode: stat.inode,
        size: stat.size,
        blocks: stat.blocks,
        times: [stat.accessed, Timespec::default(), stat.changed, stat.modified],
        device: inode.device.into(),
        volume: [0, stat.volume as u32],
        ..Statx::default()
    };
    result.write(&answer).map(|()| 0)
}

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
struct Statfs {
    magic: u64,
    block_size: u64,
    blocks: u64,
    free_blocks: u64,
    available_blocks: u64,
    files: u64,
    free_files: u64,
    id: u64,
    longest_name: u64,
    fragment_size: u64,
    flags: u64,
    unused: [u64; 4],
}

pub fn sys_statfs(path: UserPtr, result: UserPtr) -> SysResult {
    let name = caller::find(AT_FDCWD, &read_path(path)?, true)?;
    result.write(&describe(name.inode.volume)).map(|()| 0)
}

pub fn sys_fstatfs(fd: i32, result: UserPtr) -> SysResult {
    result.write(&describe(caller::file_even_path(fd)?.inode.volume)).map(|()| 0)
}

fn describe(volume: &Volume) -> Statfs {
    const FLAGS_ARE_VALID: u64 = 0x20;
    let (total, free) = match volume.magic {
        TMPFS_MAGIC => (frames::total_pages(), PageCache::free_pages()),
        _ => (0, 0),
    };
    Statfs {
        magic: volume.magic as u64,
        block_size: PAGE_SIZE,
        fragment_size: PAGE_SIZE,
        blocks: total,
        free_blocks: free,
        available_blocks: free,
        files: total,
        free_files: free,
        longest_name: NAME_MAX as u64,
        flags: FLAGS_ARE_VALID,
        ..Statfs::default()
    }
}

/// Only a hint, and everything is in memory already.
pub fn sys_fadvise64(fd: i32, _offset: i64, length: i64, advice: u32) -> SysResult {
    if caller::file(fd)?.inode.is(S_IFIFO) {
        return Err(ESPIPE);
    }
    if length < 0 || advice > POSIX_FADV_NOREUSE { Err(EINVAL) } else { Ok(0) }
}

pub fn sys_close_range(first: u32, last: u32, flags: u32) -> SysResult {
    const ONLY_ON_EXEC: u32 = 4;
    if first > last || flags & !ONLY_ON_EXEC != 0 {
        return Err(EINVAL);
    }
    let process = &current().process;
    let end = process.files.lock().end() as u32;
    for fd in first..last.saturating_add(1).min(end) {
        _ = match flags {
            ONLY_ON_EXEC => sys_fcntl(fd as i32, F_SETFD, FD_CLOEXEC as u64).map(drop),
            _ => process.close(fd as i32),
        };
    }
    Ok(0)
}

pub fn sys_ioctl(fd: i32, request: u32, argument: UserPtr) -> SysResult {
    let file = caller::file(fd)?;
    match request {
        ioctl::FIOCLEX => sys_fcntl(fd, F_SETFD, FD_CLOEXEC as u64),
        ioctl::FIONCLEX => sys_fcntl(fd, F_SETFD, 0),
        ioctl::FIONBIO => {
            let flag = if argument.read::<i32>()? != 0 { O_NONBLOCK } else { 0 };
            file.flags.set(file.flags.get() & !O_NONBLOCK | flag);
            Ok(0)
        }
        _ => file.ops.ioctl(&file, request, argument).map(|()| 0),
    }
}

/// No file has extended attributes, as on a file system without them.
pub fn sys_getxattr(path: UserPtr, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name)?;
    caller::find(AT_FDCWD, &read_path(path)?, true).and(Err(EOPNOTSUPP))
}

pub fn sys_lgetxattr(path: UserPtr, name: UserPtr, _value: UserPtr, _size: usize) -> SysResult {
    read_path(name)?;
    caller::find(AT_FDCWD, &read_path(path)?, false).and(Err(EOPNOTSUPP))
}
