//! The variants of read and write. A `p` in the name means that the call gives its own offset, and a `v` that the buffer
//! is in several pieces.

use abi::errno::*;
use alloc::{rc::Rc, vec::Vec};
use arch::{heap, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::{SysResult, io};
use crate::memory::{Iovec, UserBuffer};
use crate::{fs::File, process::caller};

pub fn sys_pread64(fd: i32, address: UserPtr, count: usize, offset: i64) -> SysResult {
    let file = readable(seekable(fd, offset)?)?;
    let mut buffer = UserBuffer::new(address, count)?;
    io::read(&file, &own_offset(offset, &buffer)?, &mut buffer)
}

pub fn sys_pwrite64(fd: i32, address: UserPtr, count: usize, offset: i64) -> SysResult {
    let file = writable(seekable(fd, offset)?)?;
    let mut buffer = UserBuffer::new(address, count)?;
    io::write(&file, &own_offset(offset, &buffer)?, &mut buffer)
}

pub fn sys_readv(fd: i32, array: UserPtr, count: u32) -> SysResult {
    let file = readable(caller::file(fd)?)?;
    let pieces = read_pieces(array, count)?;
    io::read(&file, &file.offset, &mut UserBuffer::of_pieces(&pieces)?)
}

pub fn sys_writev(fd: i32, array: UserPtr, count: u32) -> SysResult {
    let file = writable(caller::file(fd)?)?;
    let pieces = read_pieces(array, count)?;
    io::write(&file, &file.offset, &mut UserBuffer::of_pieces(&pieces)?)
}

pub fn sys_preadv(fd: i32, array: UserPtr, count: u32, offset: i64) -> SysResult {
    let file = readable(seekable(fd, offset)?)?;
    let pieces = read_pieces(array, count)?;
    let mut buffer = UserBuffer::of_pieces(&pieces)?;
    io::read(&file, &own_offset(offset, &buffer)?, &mut buffer)
}

pub fn sys_pwritev(fd: i32, array: UserPtr, count: u32, offset: i64) -> SysResult {
    let file = writable(seekable(fd, offset)?)?;
    let pieces = read_pieces(array, count)?;
    let mut buffer = UserBuffer::of_pieces(&pieces)?;
    io::write(&file, &own_offset(offset, &buffer)?, &mut buffer)
}

pub fn readable(file: Rc<File>) -> Result<Rc<File>, Errno> {
    if file.can_read { Ok(file) } else { Err(EBADF) }
}

pub fn writable(file: Rc<File>) -> Result<Rc<File>, Errno> {
    if file.can_write { Ok(file) } else { Err(EBADF) }
}

fn seekable(fd: i32, offset: i64) -> Result<Rc<File>, Errno> {
    if offset < 0 {
        return Err(EINVAL);
    }
    let file = caller::file(fd)?;
    file.ops.seek(&file, 0, SEEK_SET)?; // fails for a pipe, which has no offsets
    Ok(file)
}

/// Stands in for the file's offset, which these calls leave alone. The end of the transfer must be an offset too.
fn own_offset(offset: i64, buffer: &UserBuffer) -> Result<Cell<u64>, Errno> {
    offset.checked_add(buffer.remaining() as i64).ok_or(EINVAL)?;
    Ok(Cell::new(offset as u64))
}

/// Copied in once, before any is used: another thread could change them after they were checked.
pub fn read_pieces(array: UserPtr, count: u32) -> Result<Vec<Iovec>, Errno> {
    if count > UIO_MAXIOV {
        return Err(EINVAL);
    }
    let mut pieces = Vec::new();
    heap::make_room(&mut pieces, count as usize)?;
    for index in 0..count as usize {
        let piece: Iovec = array.plus(index * size_of::<Iovec>()).read()?;
        if (piece.length as i64) < 0 {
            return Err(EINVAL);
        }
        pieces.push(piece);
    }
    Ok(pieces)
}
