//! What a descriptor or a path means to the process that is making a call.

use abi::errno::*;
use alloc::rc::Rc;
use arch::{heap, uaccess::UserPtr};
use linux_raw_sys::general::*;

use super::{Credentials, current};
use crate::fs::path::{self, Place};
use crate::fs::{self, File, Inode, Name, User};
use crate::memory::Memory;

pub fn credentials() -> Credentials {
    current().process.credentials.get()
}

pub fn user() -> User {
    credentials().effective()
}

#[inline(always)]
pub fn memory() -> Memory {
    current().process.memory()
}

/// The open file that a descriptor stands for. O_PATH opens a file only to name it, so most calls refuse such a file.
#[inline(always)]
pub fn file(fd: i32) -> Result<Rc<File>, Errno> {
    let file = file_even_path(fd)?;
    if file.has(O_PATH) { Err(EBADF) } else { Ok(file) }
}

#[inline(always)]
pub fn file_even_path(fd: i32) -> Result<Rc<File>, Errno> {
    match current().process.files.lock().get(fd) {
        Some(file) => Ok(file.clone()),
        None => Err(EBADF),
    }
}

/// The soft limit, which is the one that applies.
pub fn limit(resource: u32) -> u64 {
    current().process.limits.soft(resource)
}

/// One more than the highest descriptor that it may open.
pub fn fd_limit() -> i32 {
    limit(RLIMIT_NOFILE) as i32
}

/// The lowest that is free, from `from` on.
pub fn free_fd(from: i32) -> Result<i32, Errno> {
    heap::check_room(size_of::<File>() + size_of::<Inode>() + size_of::<Name>())?; // a pipe is all three
    let fd = current().process.files.lock().lowest_free(from);
    if fd < fd_limit() { Ok(fd) } else { Err(EMFILE) }
}

#[inline(always)]
pub fn add_file(file: Rc<File>, close_on_exec: bool) -> Result<u64, Errno> {
    put_file(free_fd(0)?, file, close_on_exec)
}

/// For pipe and socketpair. A failure must leave no descriptor open that the program does not know of.
pub fn add_pair(
    [first, second]: [Rc<File>; 2],
    close_on_exec: bool,
    to: UserPtr,
) -> Result<u64, Errno> {
    let undo = |fd: i32| _ = current().process.close(fd);
    let first = add_file(first, close_on_exec)? as i32;
    let both = [first, add_file(second, close_on_exec).inspect_err(|_| undo(first))? as i32];
    to.write(&both).inspect_err(|_| both.into_iter().for_each(undo)).map(|()| 0)
}

/// Closes whatever had that number.
pub fn put_file(fd: i32, file: Rc<File>, close_on_exec: bool) -> Result<u64, Errno> {
    if !(0..fd_limit()).contains(&fd) {
        return Err(EBADF);
    }
    let process = &current().process;
    let old = process.files.lock().put(fd, file, close_on_exec)?;
    if let Some(old) = old {
        process.let_go_of(old);
    }
    Ok(fd as u64)
}

/// `start` is a directory's descriptor or AT_FDCWD. `follow` is about a symlink at the very end.
#[inline(always)]
pub fn resolve(start: i32, path: &[u8], follow: bool) -> Result<Place, Errno> {
    let start = match path.first() {
        None => return Err(ENOENT),
        Some(b'/') => fs::root(),
        Some(_) => starting_point(start)?,
    };
    path::resolve(user(), start, path, follow)
}

pub fn find(start: i32, path: &[u8], follow: bool) -> Result<Rc<Name>, Errno> {
    resolve(start, path, follow || path.ends_with(b"/"))?.existing()
}

/// For the calls that take AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW.
pub fn find_with_flags(start: i32, path: &[u8], flags: u32) -> Result<Rc<Name>, Errno> {
    if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 {
        return Err(EINVAL);
    }
    if path.is_empty() && flags & AT_EMPTY_PATH != 0 {
        return starting_point(start);
    }
    find(start, path, flags & AT_SYMLINK_NOFOLLOW == 0)
}

#[inline(always)]
fn starting_point(start: i32) -> Result<Rc<Name>, Errno> {
    if start == AT_FDCWD {
        return Ok(current().process.directory.lock().clone());
    }
    Ok(file_even_path(start)?.name.clone())
}

/// For a word that is about to be written, with no sleep before that.
pub fn read_to_update(word: UserPtr) -> Result<u32, Errno> {
    crate::memory::prepare_to_update(&memory(), word.0);
    word.read()
}
