//! Asking about files and directories.

use abi::PAGE_SIZE;
use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::arch::{plain::Plain, uaccess::UserPtr};
use crate::fs::{self, Content, Inode, directory, path};
use crate::memory::user_string::read_path;
use crate::process::{Credentials, current};

pub fn sys_stat(path: UserPtr, result: UserPtr) -> SysResult {
    sys_newfstatat(AT_FDCWD, path, result, 0)
}

pub fn sys_lstat(path: UserPtr, result: UserPtr) -> SysResult {
    sys_newfstatat(AT_FDCWD, path, result, AT_SYMLINK_NOFOLLOW)
}

pub fn sys_fstat(fd: i32, result: UserPtr) -> SysResult {
    let file = fs::file_even_path(fd)?;
    result.write(&describe(&file.inode)).map(|()| 0)
}

pub fn sys_newfstatat(start: i32, path: UserPtr, result: UserPtr, flags: u32) -> SysResult {
    let inode = path::find_with_flags(start, &read_path(path)?, flags & !AT_NO_AUTOMOUNT)?;
    result.write(&describe(&inode)).map(|()| 0)
}

pub fn describe(inode: &Inode) -> stat {
    let seconds = |time: i64| time.div_euclid(NANOS_PER_SECOND as i64) as u64;
    let nanos = |time: i64| time.rem_euclid(NANOS_PER_SECOND as i64) as u64;
    let mut stat = stat {
        st_dev: 1,
        st_ino: inode.number,
        st_nlink: inode.links.get() as u64,
        st_mode: inode.mode.get(),
        st_uid: inode.uid.get(),
        st_gid: inode.gid.get(),
        st_size: inode.size() as i64,
        st_blksize: PAGE_SIZE as i64,
        st_atime: seconds(inode.accessed.get()),
        st_atime_nsec: nanos(inode.accessed.get()),
        st_mtime: seconds(inode.modified.get()),
        st_mtime_nsec: nanos(inode.modified.get()),
        st_ctime: seconds(inode.changed.get()),
        st_ctime_nsec: nanos(inode.changed.get()),
        ..stat::zeroed()
    };
    match &inode.content {
        Content::File(data) => stat.st_blocks = (data.lock().page_count() * PAGE_SIZE / 512) as i64,
        Content::Device(device) => {
            stat.st_rdev = (device.numbers().0 << 8 | device.numbers().1) as u64
        }
        Content::Proc(node) => (stat.st_dev, stat.st_ino) = (2, node.number()),
        _ => {}
    }
    if inode.is(S_IFIFO) {
        stat.st_nlink = stat.st_nlink.max(1);
    }
    stat
}

pub fn sys_access(path: UserPtr, wanted: u32) -> SysResult {
    sys_faccessat2(AT_FDCWD, path, wanted, 0)
}

pub fn sys_faccessat(start: i32, path: UserPtr, wanted: u32) -> SysResult {
    sys_faccessat2(start, path, wanted, 0)
}

/// Asks on behalf of the real user, unless AT_EACCESS says otherwise.
pub fn sys_faccessat2(start: i32, path: UserPtr, wanted: u32, flags: u32) -> SysResult {
    if wanted & !(R_OK | W_OK | X_OK) != 0 {
        return Err(EINVAL);
    }
    let inode = path::find_with_flags(start, &read_path(path)?, flags & !AT_EACCESS)?;
    let Credentials { user, group } = Credentials::of_caller();
    if flags & AT_EACCESS != 0 {
        inode.check_access(wanted)
    } else {
        inode.check_access_as(user.real, group.real, wanted)
    }
    .map(|()| 0)
}

pub fn sys_readlink(path: UserPtr, buffer: UserPtr, size: i32) -> SysResult {
    sys_readlinkat(AT_FDCWD, path, buffer, size)
}

pub fn sys_readlinkat(start: i32, path: UserPtr, buffer: UserPtr, size: i32) -> SysResult {
    if size <= 0 {
        return Err(EINVAL);
    }
    let mut text = path::link_text(&*path::find(start, &read_path(path)?, false)?)?;
    text.truncate(size as usize);
    buffer.write_bytes(&text).map(|()| text.len() as u64)
}

pub fn sys_getcwd(buffer: UserPtr, size: usize) -> SysResult {
    let directory = current().process.directory.lock().clone();
    if directory.links.get() == 0 {
        return Err(ENOENT);
    }
    let mut path = path::of(&directory)?;
    path.push(0);
    if path.len() > size {
        return Err(ERANGE);
    }
    buffer.write_bytes(&path).map(|()| path.len() as u64)
}

pub fn sys_getdents64(fd: i32, buffer: UserPtr, size: u32) -> SysResult {
    let file = fs::file(fd)?;
    if !file.inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    if file.inode.links.get() == 0 {
        return Err(ENOENT);
    }
    let mut filled = 0;
    while let Some((position, name, inode)) = directory::next_entry(&file.inode, file.offset.get())
    {
        // struct linux_dirent64: inode, next position, length, type, and the name, padded to 8.
        let length = (19 + name.len() + 1).next_multiple_of(8);
        let kind = (inode.mode.get() >> 12) as u8;
        let mut record = [
            describe(&inode).st_ino.as_bytes(),
            (position + 1).as_bytes(),
            (length as u16).as_bytes(),
            &[kind],
            &name,
        ]
        .concat();
        record.resize(length, 0);

        let written = if filled + length > size as usize {
            Err(EINVAL)
        } else {
            buffer.plus(filled).write_bytes(&record)
        };
        match written {
            Err(errno) if filled == 0 => return Err(errno),
            Err(_) => break,
            Ok(()) => filled += length,
        }
        file.offset.set(position + 1);
    }
    Ok(filled as u64)
}
