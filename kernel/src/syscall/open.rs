//! Opening files. Permissions are checked here, once, and not at each read or write.

use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use super::{SysResult, attributes, names};
use crate::fs::{File, Name};
use crate::memory::user_string::read_path;
use crate::process::caller;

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
    caller::free_fd(0)?;

    let follow = !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL);
    let alone = has(O_CREAT).then(|| names::CHANGING.lock());
    let place = caller::resolve(start, &path, follow || path.ends_with(b"/"))?;
    let name = if has(O_CREAT) && place.ends_in_slash {
        return Err(EISDIR);
    } else if has(O_CREAT) && (place.found.is_none() || has(O_EXCL)) {
        names::create(&place, S_IFREG, mode)?
    } else {
        let name = place.existing()?;
        prepare_existing(&name, flags)?;
        name
    };
    drop(alone); // opening a pipe may wait for ever
    let file = File::open(name, flags & KEPT | if has(O_PATH) { 0 } else { O_LARGEFILE })?;
    caller::add_file(file, has(O_CLOEXEC))
}

fn prepare_existing(name: &Name, flags: u32) -> Result<(), Errno> {
    let inode = &name.inode;
    let reads = flags & O_ACCMODE != O_WRONLY;
    let writes = flags & O_ACCMODE != O_RDONLY || flags & O_TRUNC != 0;
    if flags & O_DIRECTORY != 0 && !inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    if flags & O_PATH != 0 {
        return Ok(());
    }
    if inode.is(S_IFLNK) {
        return Err(ELOOP);
    }
    if inode.is(S_IFDIR) && (writes || flags & O_CREAT != 0) {
        return Err(EISDIR);
    }
    let user = caller::user();
    inode.check_access(user, if reads { R_OK } else { 0 } | if writes { W_OK } else { 0 })?;
    if writes && flags & (O_APPEND | O_TRUNC) != O_APPEND {
        inode.check_flags(FS_APPEND_FL)?;
    }
    if flags & O_NOATIME != 0 {
        inode.check_owner(user)?;
    }
    if writes {
        inode.check_not_running()?;
    }
    if flags & O_TRUNC != 0 && inode.pages.is_some() {
        attributes::change_size(name, 0)?;
    }
    Ok(())
}
