//! read and write, and the calls about a file's position and its disk. The checks come in Linux's order: the descriptor,
//! and then the buffer.

use abi::errno::*;
use arch::uaccess::UserPtr;
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::fs::{File, disk, ext3};
use crate::{memory::UserBuffer, process::caller, signal};

pub fn sys_read(fd: i32, address: UserPtr, count: usize) -> SysResult {
    let file = caller::file(fd)?;
    if !file.can_read {
        return Err(EBADF);
    }
    let mut buffer = UserBuffer::new(address, count)?;
    read(&file, &file.offset, &mut buffer)
}

pub fn sys_write(fd: i32, address: UserPtr, count: usize) -> SysResult {
    let file = caller::file(fd)?;
    if !file.can_write {
        return Err(EBADF);
    }
    let mut buffer = UserBuffer::new(address, count)?;
    write(&file, &file.offset, &mut buffer)
}

/// Reads at `offset`, and advances it. pread and readv come here too.
#[inline(always)]
pub fn read(file: &File, offset: &Cell<u64>, buffer: &mut UserBuffer) -> SysResult {
    let _guard = file.inode.lock_io(); // held until this function returns
    let outcome = file.ops.read(file, offset.get(), buffer);
    offset.set(offset.get().wrapping_add(buffer.done() as u64));
    buffer.result(outcome)
}

/// Writes at `offset`, and advances it. pwrite and writev come here too.
#[inline(always)]
pub fn write(file: &File, offset: &Cell<u64>, buffer: &mut UserBuffer) -> SysResult {
    let _guard = file.inode.lock_io(); // held until this function returns
    if file.inode.is(S_IFREG) && buffer.remaining() > 0 {
        prepare_regular_file(file, offset, buffer)?;
    }
    // Each kind of file has its own function: a pipe, a device, a file on a disk. See `FileOps`.
    let outcome = file.ops.write(file, offset.get(), buffer);
    offset.set(offset.get().wrapping_add(buffer.done() as u64));
    if outcome == Err(EPIPE) {
        signal::send_to_self(SIGPIPE); // nobody is left to read
    }
    buffer.result(outcome)
}

/// Applies O_APPEND and the limit on a file's size. A write also clears a set-user-ID bit.
fn prepare_regular_file(
    file: &File,
    offset: &Cell<u64>,
    buffer: &mut UserBuffer,
) -> Result<(), Errno> {
    if file.has(O_APPEND) {
        offset.set(file.inode.size());
    }
    buffer.limit(room_below_limit(offset.get())?);
    if file.inode.mode.get() & (S_ISUID | S_ISGID) != 0 && !caller::user().is_root() {
        file.inode.drop_set_id_bits();
    }
    Ok(())
}

/// How many bytes the caller may put in a file from `offset` on, which is at least one.
pub fn room_below_limit(offset: u64) -> Result<u64, Errno> {
    let limit = caller::limit(RLIMIT_FSIZE);
    if offset >= limit {
        signal::send_to_self(SIGXFSZ);
    }
    limit.min(i64::MAX as u64).checked_sub(offset).filter(|room| *room > 0).ok_or(EFBIG)
}

pub fn sys_lseek(fd: i32, offset: i64, whence: u32) -> SysResult {
    let file = caller::file(fd)?;
    if whence > SEEK_HOLE {
        return Err(EINVAL);
    }
    file.offset.set(file.ops.seek(&file, offset, whence)?);
    Ok(file.offset.get())
}

pub fn sys_fsync(fd: i32) -> SysResult {
    let file = caller::file(fd)?;
    file.ops.sync(&file, false).map(|()| 0)
}

/// It may leave out what is not needed to read the data back, such as the times.
pub fn sys_fdatasync(fd: i32) -> SysResult {
    let file = caller::file(fd)?;
    file.ops.sync(&file, true).map(|()| 0)
}

pub fn sys_sync() -> SysResult {
    _ = (disk::write_back(), ext3::sync(false)); // sync has no way to fail
    Ok(0)
}
