//! Opening files. Permissions are checked here, once, and not at each read or write.

use abi::errno::*;
use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::arch::{sync::Lock, uaccess::UserPtr};
use crate::fs::{Content, Device, File, Inode, console, directory, path};
use crate::memory::user_string::read_path;
use crate::process::{self, current};

/// The flags that stay with an open file. Linux ignores unknown ones, and so must we.
const KEPT: u32 =
    O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_PATH;

pub fn sys_open(path: UserPtr, flags: u32, mode: u32) -> SysResult {
    sys_openat(AT_FDCWD, path, flags, mode)
}

pub fn sys_creat(path: UserPtr, mode: u32) -> SysResult {
    sys_openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode)
}

pub fn sys_openat(start: i32, path: UserPtr, mut flags: u32, mode: u32) -> SysResult {
    if flags & O_PATH != 0 {
        flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    }
    let has = |flag: u32| flags & flag == flag;
    if has(O_CREAT | O_DIRECTORY) || has(O_DIRECT) {
        return Err(EINVAL);
    }
    if has(O_TMPFILE) {
        return Err(EOPNOTSUPP);
    }
    let path = read_path(path)?;
    // Before anything is created that would have to be undone.
    current().process.files.lock().lowest_free(0)?;

    let follow = !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL);
    let place = path::resolve(start, &path, follow || path.ends_with(b"/"))?;
    let inode = if has(O_CREAT) && place.ends_in_slash {
        return Err(EISDIR);
    } else if has(O_CREAT) && (place.inode.is_none() || has(O_EXCL)) {
        directory::create(&place, S_IFREG | mode & 0o7777, Content::File(Lock::default()))?
    } else {
        prepare_existing(place.existing()?, flags)?
    };

    let file = File::new(inode, flags & KEPT | if has(O_PATH) { 0 } else { O_LARGEFILE });
    if let Content::Pipe(pipe) = &file.inode.content
        && !has(O_PATH)
    {
        pipe.end_opened(&file);
        if file.inode.links.get() > 0 {
            pipe.wait_for_other_end(&file)?;
        }
    }
    current().process.files.lock().add(file, has(O_CLOEXEC))
}

fn prepare_existing(inode: Rc<Inode>, flags: u32) -> Result<Rc<Inode>, Errno> {
    let reads = flags & O_ACCMODE != O_WRONLY;
    let writes = flags & O_ACCMODE != O_RDONLY || flags & O_TRUNC != 0;
    if flags & O_DIRECTORY != 0 && !inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    if flags & O_PATH != 0 {
        return Ok(inode);
    }
    if inode.is(S_IFLNK) {
        return Err(ELOOP);
    }
    if inode.is(S_IFDIR) && (writes || flags & O_CREAT != 0) {
        return Err(EISDIR);
    }
    inode.check_access(if reads { R_OK } else { 0 } | if writes { W_OK } else { 0 })?;
    if flags & O_NOATIME != 0 {
        inode.check_owner()?;
    }
    if matches!(inode.content, Content::Device(Device::Stream(console::TERMINAL)))
        && !console::has_terminal()
    {
        return Err(ENXIO);
    }
    if writes {
        check_not_running(&inode)?;
    }
    if flags & O_TRUNC != 0 {
        inode.truncate(0);
    }
    Ok(inode)
}

/// A running program's code is the file's own pages, so writing the file would change it.
pub fn check_not_running(inode: &Rc<Inode>) -> Result<(), Errno> {
    let runs_it = |process: &Rc<process::Process>| {
        process.executable.lock().as_ref().is_some_and(|file| Rc::ptr_eq(file, inode))
    };
    if inode.ever_mapped.get() && process::all().iter().any(runs_it) {
        Err(ETXTBSY)
    } else {
        Ok(())
    }
}
