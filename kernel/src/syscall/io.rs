//! Reading and writing. The checks come in Linux's order: the descriptor, then the buffer.

use abi::errno::*;
use alloc::{rc::Rc, vec::Vec};
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::arch::{heap, uaccess::UserPtr};
use crate::fs::{self, Content, Device, File, disk};
use crate::memory::UserBuffer;

pub fn sys_read(fd: i32, buffer: UserPtr, count: usize) -> SysResult {
    let file = readable(fd)?;
    file.read(&file.offset, UserBuffer::new(buffer, count)?)
}

pub fn sys_write(fd: i32, buffer: UserPtr, count: usize) -> SysResult {
    let file = writable(fd)?;
    file.write(&file.offset, UserBuffer::new(buffer, count)?)
}

pub fn sys_pread64(fd: i32, buffer: UserPtr, count: usize, offset: i64) -> SysResult {
    let file = check_seekable(fd, offset).and(readable(fd))?;
    file.read(&Cell::new(offset as u64), UserBuffer::new(buffer, count)?)
}

pub fn sys_pwrite64(fd: i32, buffer: UserPtr, count: usize, offset: i64) -> SysResult {
    let file = check_seekable(fd, offset).and(writable(fd))?;
    file.write(&Cell::new(offset as u64), UserBuffer::new(buffer, count)?)
}

pub fn sys_readv(fd: i32, pieces: UserPtr, count: u32) -> SysResult {
    let file = readable(fd)?;
    file.read(&file.offset, UserBuffer::of_pieces(&read_pieces(pieces, count)?)?)
}

pub fn sys_writev(fd: i32, pieces: UserPtr, count: u32) -> SysResult {
    let file = writable(fd)?;
    file.write(&file.offset, UserBuffer::of_pieces(&read_pieces(pieces, count)?)?)
}

pub fn sys_preadv(fd: i32, pieces: UserPtr, count: u32, offset: i64) -> SysResult {
    let file = check_seekable(fd, offset).and(readable(fd))?;
    file.read(&Cell::new(offset as u64), UserBuffer::of_pieces(&read_pieces(pieces, count)?)?)
}

pub fn sys_pwritev(fd: i32, pieces: UserPtr, count: u32, offset: i64) -> SysResult {
    let file = check_seekable(fd, offset).and(writable(fd))?;
    file.write(&Cell::new(offset as u64), UserBuffer::of_pieces(&read_pieces(pieces, count)?)?)
}

#[inline(always)]
fn readable(fd: i32) -> Result<Rc<File>, Errno> {
    fs::file_if(fd, |file| file.can_read)
}

#[inline(always)]
fn writable(fd: i32) -> Result<Rc<File>, Errno> {
    fs::file_if(fd, |file| file.can_write)
}

fn check_seekable(fd: i32, offset: i64) -> Result<(), Errno> {
    if offset < 0 {
        return Err(EINVAL);
    }
    if fs::file(fd)?.can_seek() { Ok(()) } else { Err(ESPIPE) }
}

/// Copied in once, before any is used: another thread could change them after they were checked.
fn read_pieces(array: UserPtr, count: u32) -> Result<Vec<iovec>, Errno> {
    if count > UIO_MAXIOV {
        return Err(EINVAL);
    }
    let mut pieces = Vec::new();
    heap::make_room(&mut pieces, count as usize)?;
    for index in 0..count as usize {
        let piece: iovec = array.plus(index * size_of::<iovec>()).read()?;
        if (piece.iov_len as i64) < 0 {
            return Err(EINVAL);
        }
        pieces.push(piece);
    }
    Ok(pieces)
}

pub fn sys_lseek(fd: i32, offset: i64, whence: u32) -> SysResult {
    let file = fs::file(fd)?;
    let end = file.inode.end() as i64;
    let position = match (whence, &file.inode.content) {
        _ if whence > SEEK_HOLE => return Err(EINVAL),
        _ if !file.can_seek() => return Err(ESPIPE),
        (_, Content::Device(device)) if *device != Device::Disk => return Ok(0),
        (SEEK_SET, _) => Some(offset),
        (SEEK_CUR, _) => offset.checked_add(file.offset.get() as i64),
        (SEEK_END, _) => offset.checked_add(end),
        // A file system may call all of a file data, with one hole at its end.
        _ if !(0..end).contains(&offset) => return Err(ENXIO),
        (SEEK_DATA, _) => Some(offset),
        _ => Some(end),
    };
    let is_disk = matches!(file.inode.content, Content::Device(_));
    file.offset.set(
        position.filter(|position| *position >= 0 && !(is_disk && *position > end)).ok_or(EINVAL)?
            as u64,
    );
    Ok(file.offset.get())
}

pub fn sys_fsync(fd: i32) -> SysResult {
    match fs::file(fd)?.inode.content {
        Content::Device(Device::Disk) => disk::write_back().map(|()| 0),
        // Memory is where these live, so there is nowhere further for them to go.
        Content::File(_) | Content::Directory(_) => Ok(0),
        _ => Err(EINVAL),
    }
}

pub fn sys_sync() -> SysResult {
    _ = disk::write_back(); // sync has no way to fail
    Ok(0)
}
