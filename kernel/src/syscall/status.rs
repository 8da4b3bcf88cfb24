//! Asking about files and directories.

use abi::PAGE_SIZE;
use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;
use zerocopy::IntoBytes;

use super::{SysResult, layouts::Stat, timespec::Timespec};
use crate::fs::{DirEntry, Inode, Link, User, directory};
use crate::memory::user_string::read_path;
use crate::process::{Credentials, caller, current};

impl Stat {
    pub fn of(inode: &Inode) -> Stat {
        Stat {
            volume: inode.volume.number,
            inode: inode.number,
            links: inode.links.get() as _,
            mode: inode.mode.get(),
            uid: inode.uid.get(),
            gid: inode.gid.get(),
            device: (inode.device.0 << 8 | inode.device.1) as u64,
            size: inode.size(),
            block_size: PAGE_SIZE,
            blocks: inode.ops.sectors(inode),
            times: [&inode.accessed, &inode.modified, &inode.changed]
                .map(|time| Timespec::of_date(time.get())),
            ..Stat::default()
        }
    }
}

pub fn sys_stat(path: UserPtr, result: UserPtr) -> SysResult {
    sys_newfstatat(AT_FDCWD, path, result, 0)
}

pub fn sys_lstat(path: UserPtr, result: UserPtr) -> SysResult {
    sys_newfstatat(AT_FDCWD, path, result, AT_SYMLINK_NOFOLLOW)
}

pub fn sys_fstat(fd: i32, result: UserPtr) -> SysResult {
    result.write(&Stat::of(&caller::file_even_path(fd)?.inode)).map(|()| 0)
}

pub fn sys_newfstatat(start: i32, path: UserPtr, result: UserPtr, flags: u32) -> SysResult {
    let name = caller::find_with_flags(start, &read_path(path)?, flags & !AT_NO_AUTOMOUNT)?;
    result.write(&Stat::of(&name.inode)).map(|()| 0)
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
    let name = caller::find_with_flags(start, &read_path(path)?, flags & !AT_EACCESS)?;
    let Credentials { user, group } = caller::credentials();
    let real = User { uid: user.real, gid: group.real };
    let user = if flags & AT_EACCESS != 0 { caller::user() } else { real };
    name.inode.check_access(user, wanted).map(|()| 0)
}

pub fn sys_readlink(path: UserPtr, buffer: UserPtr, size: i32) -> SysResult {
    sys_readlinkat(AT_FDCWD, path, buffer, size)
}

pub fn sys_readlinkat(start: i32, path: UserPtr, buffer: UserPtr, size: i32) -> SysResult {
    if size <= 0 {
        return Err(EINVAL);
    }
    let path = read_path(path)?;
    let name = caller::find_with_flags(start, &path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)?;
    if path.is_empty() && !name.inode.is(S_IFLNK) {
        return Err(ENOENT);
    }
    let mut text = match name.inode.ops.read_link()? {
        Link::Text(text) => text,
        Link::To(name) => name.full_path()?,
    };
    text.truncate(size as usize);
    buffer.write_bytes(&text).map(|()| text.len() as u64)
}

pub fn sys_getcwd(buffer: UserPtr, size: usize) -> SysResult {
    let directory = current().process.directory.lock().clone();
    if directory.inode.links.get() == 0 {
        return Err(ENOENT);
    }
    let mut path = directory.full_path()?;
    path.push(0);
    if path.len() > size {
        return Err(ERANGE);
    }
    buffer.write_bytes(&path).map(|()| path.len() as u64)
}

pub fn sys_getdents64(fd: i32, buffer: UserPtr, size: u32) -> SysResult {
    let file = caller::file(fd)?;
    if !file.inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    if file.inode.links.get() == 0 {
        return Err(ENOENT);
    }
    if !file.has(O_NOATIME) {
        file.inode.mark_accessed();
    }
    let (_guard, mut filled) = (file.inode.lock_io(), 0);
    loop {
        let DirEntry { position, name, number, mode } =
            match directory::next_entry(&file.name, file.offset.get()) {
                Ok(Some(entry)) => entry,
                // The offset is past what has been written, so an error now would lose that.
                Err(errno) if filled == 0 => return Err(errno),
                _ => break,
            };
        // struct linux_dirent64: inode, next position, length, type, and the name, padded to 8.
        let length = (19 + name.len() + 1).next_multiple_of(8);
        let (next, short_length, kind) = (position + 1, length as u16, (mode >> 12) as u8);
        let mut record =
            [number.as_bytes(), next.as_bytes(), short_length.as_bytes(), &[kind], &name].concat();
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
        file.offset.set(next);
    }
    Ok(filled as u64)
}
