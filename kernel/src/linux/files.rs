//! Newer and rarer calls about files.

use abi::PAGE_SIZE;
use abi::errno::*;
use alloc::format;
use arch::{frames, uaccess::UserPtr};
use linux_raw_sys::{general::*, ioctl};
use zerocopy::{Immutable, IntoBytes};

use super::fcntl::{set_flags, sys_fcntl};
use crate::fs::{File, Inode, Name, NewFile, Room, ramfs};
use crate::memory::user_string::{self, read_path};
use crate::memory::{PageCache, page_down, page_up};
use crate::process::{caller, current};
use crate::syscall::attributes::{grow_to, note_rewrite, unmap_everywhere};
use crate::syscall::{SysResult, io, layouts::Stat, process::execute, timespec::Timespec};
use crate::{host, sched};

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
    // statx has the same numbers for these as an inode does.
    const ATTRIBUTES: u64 = (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND) as u64;
    if mask & STATX__RESERVED != 0 {
        return Err(EINVAL);
    }
    let flags = flags & !(AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE);
    let inode = &caller::find_with_flags(start, &read_path(path)?, flags)?.inode;
    let stat = Stat::of(inode);
    let [accessed, modified, changed] = stat.times;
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
        attributes: inode.flags as u64 & ATTRIBUTES,
        attributes_mask: ATTRIBUTES,
        times: [accessed, Timespec::default(), changed, modified],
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
    result.write(&describe(&name.inode)?).map(|()| 0)
}

pub fn sys_fstatfs(fd: i32, result: UserPtr) -> SysResult {
    result.write(&describe(&caller::file_even_path(fd)?.inode)?).map(|()| 0)
}

fn describe(inode: &Inode) -> Result<Statfs, Errno> {
    const FLAGS_ARE_VALID: u64 = 0x20;
    let (total, free) = match inode.volume.magic {
        TMPFS_MAGIC => (frames::total_pages(), PageCache::free_pages()),
        _ => (0, 0),
    };
    let in_memory = Room {
        block_size: PAGE_SIZE,
        blocks: total,
        free_blocks: free,
        files: total,
        free_files: free,
    };
    let Room { block_size, blocks, free_blocks, files, free_files } =
        inode.ops.room()?.unwrap_or(in_memory);
    Ok(Statfs {
        magic: inode.volume.magic as u64,
        block_size,
        fragment_size: block_size,
        blocks,
        free_blocks,
        available_blocks: free_blocks,
        files,
        free_files,
        longest_name: NAME_MAX as u64,
        flags: FLAGS_ARE_VALID | inode.volume.is_read_only as u64,
        ..Statfs::default()
    })
}

/// Only a hint, which a kernel is free to pass over.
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
        ioctl::FIOASYNC => {
            let flag = if argument.read::<i32>()? != 0 { FASYNC } else { 0 };
            set_flags(fd, &file, file.flags.get() & !FASYNC | flag)
        }
        _ => file.ops.ioctl(&file, request, argument).map(|()| 0),
    }
}

/// A file in memory that has no name. It can't be sealed.
pub fn sys_memfd_create(name: UserPtr, flags: u32) -> SysResult {
    let mut text = b"memfd:".to_vec();
    if flags & !(MFD_CLOEXEC | MFD_ALLOW_SEALING) != 0
        || !user_string::append(name, 250, &mut text)?
    {
        return Err(EINVAL);
    }
    let inode =
        ramfs::new_inode(NewFile { mode: S_IFREG | 0o777, owner: caller::user(), text: &[] });
    let file = File::open(Name::removed(inode, &text), O_RDWR | O_LARGEFILE)?;
    caller::add_file(file, flags & MFD_CLOEXEC != 0)
}

pub fn sys_fallocate(fd: i32, mode: u32, offset: i64, length: i64) -> SysResult {
    const PUNCH: u32 = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    let file = caller::file(fd)?;
    let pages = match (&file.inode.pages, offset.checked_add(length)) {
        _ if offset < 0 || length <= 0 => return Err(EINVAL),
        _ if !matches!(mode, 0 | FALLOC_FL_KEEP_SIZE | PUNCH) => return Err(EOPNOTSUPP),
        _ if !file.can_write => return Err(EBADF),
        (None, _) => return Err(if file.inode.is(S_IFIFO) { ESPIPE } else { ENODEV }),
        (_, None) => return Err(EFBIG),
        (Some(pages), _) => pages,
    };
    let (start, end) = (offset as u64, (offset + length) as u64);
    if mode == PUNCH {
        file.inode.check_flags(FS_APPEND_FL)?;
        pages.punch_hole(start..end)?;
        unmap_everywhere(pages, page_up(start)..page_down(end).max(page_up(start)));
        note_rewrite(&file.name);
        return Ok(0);
    }
    if let Some(store) = &pages.store {
        // ext3 has no way to keep blocks past the end of a file.
        if mode != 0 && end > pages.size() {
            return Err(EOPNOTSUPP);
        }
        grow_to(&file.name, end)?;
        for index in start / PAGE_SIZE..end.div_ceil(PAGE_SIZE) {
            store.reserve(index).and_then(|()| sched::let_others_run())?;
        }
        return Ok(0);
    }
    if (length as u64) / PAGE_SIZE > PageCache::free_pages() + pages.page_count() {
        return Err(ENOSPC);
    }
    if mode == 0 {
        grow_to(&file.name, end)?;
    }
    // A page past the end would be thrown away, so there the room is only checked for.
    for index in start / PAGE_SIZE..end.min(pages.size()).div_ceil(PAGE_SIZE) {
        pages.page(index)?;
        host::heartbeat();
    }
    Ok(0)
}

pub fn sys_syncfs(fd: i32) -> SysResult {
    caller::file(fd)?.inode.ops.sync(false).and_then(|()| io::sys_sync())
}

/// As on Linux, a script's interpreter is given a path in /dev/fd.
pub fn sys_execveat(
    start: i32,
    path: UserPtr,
    arguments: UserPtr,
    environment: UserPtr,
    flags: u32,
) -> SysResult {
    let path = read_path(path)?;
    if caller::find_with_flags(start, &path, flags)?.inode.is(S_IFLNK) {
        return Err(ELOOP);
    }
    let path = match path.first() {
        _ if start == AT_FDCWD => path,
        Some(b'/') => path,
        Some(_) => [format!("/dev/fd/{start}/").as_bytes(), &path].concat(),
        None => format!("/dev/fd/{start}").into_bytes(),
    };
    execute(&path, arguments, environment)
}
