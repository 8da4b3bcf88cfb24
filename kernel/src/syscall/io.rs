//! Reading and writing. The checks come in Linux's order: the descriptor, then the buffer.

use abi::errno::*;
use alloc::vec::Vec;
use arch::{heap, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::fs::{File, disk, ext3};
use crate::memory::{Iovec, UserBuffer};
use crate::{process::caller, signal};

pub fn sys_read(fd: i32, buffer: UserPtr, count: usize) -> SysResult {
    let file = caller::file_if(fd, |file| file.can_read)?;
    if file.inode.turns.is_some() {
        return transfer(Direction::Read, fd, None, Memory::One(buffer, count));
    }
    let mut buffer = UserBuffer::new(buffer, count)?;
    let outcome = file.ops.read(&file, file.offset.get(), &mut buffer);
    finish(&file.offset, &buffer, outcome)
}

pub fn sys_write(fd: i32, buffer: UserPtr, count: usize) -> SysResult {
    let file = caller::file_if(fd, |file| file.can_write)?;
    if file.inode.turns.is_some() {
        return transfer(Direction::Write, fd, None, Memory::One(buffer, count));
    }
    let mut buffer = UserBuffer::new(buffer, count)?;
    if file.inode.is(S_IFREG) {
        prepare_to_grow(&file, &file.offset, &mut buffer)?;
    }
    let outcome = file.ops.write(&file, file.offset.get(), &mut buffer);
    finish(&file.offset, &buffer, outcome)
}

pub fn sys_pread64(fd: i32, buffer: UserPtr, count: usize, offset: i64) -> SysResult {
    transfer(Direction::Read, fd, Some(offset), Memory::One(buffer, count))
}

pub fn sys_pwrite64(fd: i32, buffer: UserPtr, count: usize, offset: i64) -> SysResult {
    transfer(Direction::Write, fd, Some(offset), Memory::One(buffer, count))
}

pub fn sys_readv(fd: i32, pieces: UserPtr, count: u32) -> SysResult {
    transfer(Direction::Read, fd, None, Memory::Pieces(pieces, count))
}

pub fn sys_writev(fd: i32, pieces: UserPtr, count: u32) -> SysResult {
    transfer(Direction::Write, fd, None, Memory::Pieces(pieces, count))
}

pub fn sys_preadv(fd: i32, pieces: UserPtr, count: u32, offset: i64) -> SysResult {
    transfer(Direction::Read, fd, Some(offset), Memory::Pieces(pieces, count))
}

pub fn sys_pwritev(fd: i32, pieces: UserPtr, count: u32, offset: i64) -> SysResult {
    transfer(Direction::Write, fd, Some(offset), Memory::Pieces(pieces, count))
}

#[derive(PartialEq)]
enum Direction {
    Read,
    Write,
}

enum Memory {
    One(UserPtr, usize),
    Pieces(UserPtr, u32),
}

/// read and write, with their twists: a position of the call's own, memory in pieces, and taking turns.
fn transfer(direction: Direction, fd: i32, offset: Option<i64>, memory: Memory) -> SysResult {
    let own_position = offset.map(u64::try_from).transpose().map_err(|_| EINVAL)?.map(Cell::new);
    let file = caller::file(fd)?;
    if own_position.is_some() {
        file.ops.seek(&file, 0, SEEK_SET)?; // a pipe has no positions
    }
    if !if direction == Direction::Read { file.can_read } else { file.can_write } {
        return Err(EBADF);
    }
    let pieces: Vec<Iovec>;
    let mut buffer = match memory {
        Memory::One(start, count) => UserBuffer::new(start, count)?,
        Memory::Pieces(array, count) => {
            pieces = read_pieces(array, count)?;
            UserBuffer::of_pieces(&pieces)?
        }
    };
    if offset.is_some_and(|offset| offset.checked_add(buffer.remaining() as i64).is_none()) {
        return Err(EINVAL);
    }
    let _turn = file.inode.take_turn();
    let position = own_position.as_ref().unwrap_or(&file.offset);
    if direction == Direction::Write && file.inode.is(S_IFREG) {
        prepare_to_grow(&file, position, &mut buffer)?;
    }
    let outcome = match direction {
        Direction::Read => file.ops.read(&file, position.get(), &mut buffer),
        Direction::Write => file.ops.write(&file, position.get(), &mut buffer),
    };
    finish(position, &buffer, outcome)
}

/// Moves `position` on by what was moved.
fn finish(position: &Cell<u64>, buffer: &UserBuffer, outcome: Result<(), Errno>) -> SysResult {
    position.set(position.get().wrapping_add(buffer.done() as u64));
    match outcome {
        Ok(()) => Ok(buffer.done() as u64),
        Err(errno) => cut_short(buffer, errno),
    }
}

#[cold]
fn cut_short(buffer: &UserBuffer, errno: Errno) -> SysResult {
    if errno == EPIPE {
        signal::send_to_self(SIGPIPE);
    }
    buffer.result(Err(errno))
}

fn prepare_to_grow(
    file: &File,
    position: &Cell<u64>,
    buffer: &mut UserBuffer,
) -> Result<(), Errno> {
    if buffer.remaining() > 0 {
        if file.has(O_APPEND) {
            position.set(file.inode.size());
        }
        buffer.limit(room_below_limit(position.get())?);
        if file.inode.mode.get() & (S_ISUID | S_ISGID) != 0 && !caller::user().is_root() {
            file.inode.drop_set_id_bits();
        }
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
