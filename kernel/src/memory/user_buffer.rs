//! The program's side of a read or a write: one piece of memory, or several for readv and writev.
//! It counts what has been moved, since a call that fails part-way reports that count.

use abi::errno::{EFAULT, Errno};
use arch::frames::Frame;
use arch::uaccess::{self, UserPtr};
use zerocopy::{FromBytes, IntoBytes};

use crate::{host, sched};

/// The most that Linux moves in one call.
const MAX_TRANSFER: usize = 0x7fff_f000;
/// A long transfer shows life after each so many bytes.
const STRIDE: usize = 256 << 10;

/// One piece.
#[repr(C)]
#[derive(FromBytes, IntoBytes)]
pub struct Iovec {
    pub address: u64,
    pub length: u64,
}

pub struct UserBuffer<'a> {
    size: usize,
    done: usize,
    /// Byte `done` is at `base + done`, for as long as that is below `piece_end`.
    base: UserPtr,
    piece_end: usize,
    later_pieces: &'a [Iovec],
}

impl UserBuffer<'_> {
    /// Checks only the range. Whether the memory exists comes out if and when it is used.
    pub fn new(start: UserPtr, size: usize) -> Result<UserBuffer<'static>, Errno> {
        start.check(size)?;
        let size = size.min(MAX_TRANSFER);
        Ok(UserBuffer { size, done: 0, base: start, piece_end: size, later_pieces: &[] })
    }

    pub fn of_pieces(pieces: &[Iovec]) -> Result<UserBuffer<'_>, Errno> {
        let mut size = 0;
        for piece in pieces {
            UserPtr(piece.address).check(piece.length as usize)?;
            size = MAX_TRANSFER.min(size + piece.length as usize);
        }
        Ok(UserBuffer { size, done: 0, base: UserPtr(0), piece_end: 0, later_pieces: pieces })
    }

    pub fn done(&self) -> usize {
        self.done
    }

    pub fn remaining(&self) -> usize {
        self.size - self.done
    }

    /// Moves no more than `count` further bytes.
    pub fn limit(&mut self, count: u64) {
        self.size = self.done + self.remaining().min(count as usize);
    }

    /// Sets what the call will report, when that is not what was copied. Nothing more is moved.
    pub fn end_at(&mut self, done: usize) {
        (self.done, self.size, self.piece_end) = (done, done, done);
    }

    /// What read or write returns: an error only if nothing at all was moved.
    pub fn result(&self, outcome: Result<(), Errno>) -> Result<u64, Errno> {
        if self.done == 0 {
            outcome?;
        }
        Ok(self.done as u64)
    }

    /// It may stop early, at the end of a piece.
    pub fn put_zeros(&mut self, count: usize) -> Result<(), Errno> {
        self.step(count, uaccess::zero_user)
    }

    // Each of these moves as much as fits.

    pub fn put(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        self.transfer(bytes.len(), |to, at, count| {
            uaccess::copy_to_user(to, &bytes[at..at + count])
        })
    }

    pub fn put_from_frame(
        &mut self,
        frame: &Frame,
        offset: usize,
        count: usize,
    ) -> Result<(), Errno> {
        self.transfer(count, |to, at, count| {
            uaccess::copy_frame_to_user(to, frame, offset + at, count)
        })
    }

    pub fn get(&mut self, bytes: &mut [u8]) -> Result<(), Errno> {
        self.transfer(bytes.len(), |from, at, count| {
            uaccess::copy_from_user(&mut bytes[at..at + count], from)
        })
    }

    pub fn get_into_frame(
        &mut self,
        frame: &Frame,
        offset: usize,
        count: usize,
    ) -> Result<(), Errno> {
        self.transfer(count, |from, at, count| {
            uaccess::copy_frame_from_user(frame, offset + at, from, count)
        })
    }

    /// For a device that never runs dry, where only a signal can end a long call early. `step` moves
    /// some bytes.
    pub fn repeat(&mut self, step: fn(&mut UserBuffer) -> Result<(), Errno>) -> Result<(), Errno> {
        step(self)?;
        while self.remaining() > 0 && sched::let_others_run().is_ok() {
            step(self)?;
        }
        Ok(())
    }

    /// Calls `copy(user address, bytes so far, count)` for each piece.
    fn transfer(
        &mut self,
        wanted: usize,
        mut copy: impl FnMut(UserPtr, usize, usize) -> usize,
    ) -> Result<(), Errno> {
        let (start, end) = (self.done, self.done + wanted.min(self.remaining()));
        while self.done < end {
            let at = self.done - start;
            self.step(end - self.done, |address, count| copy(address, at, count))?;
        }
        if start / STRIDE != end / STRIDE {
            host::show_life();
        }
        Ok(())
    }

    /// Moves what fits in one piece.
    fn step(
        &mut self,
        wanted: usize,
        copy: impl FnOnce(UserPtr, usize) -> usize,
    ) -> Result<(), Errno> {
        if self.done == self.piece_end
            && let Some(piece) = self.later_pieces.split_off_first()
        {
            self.base = UserPtr(piece.address.wrapping_sub(self.done as u64));
            self.piece_end += piece.length as usize;
        }
        let count = wanted.min(self.piece_end.min(self.size) - self.done);
        let copied = copy(self.base.plus(self.done), count);
        self.done += copied;
        if copied < count { Err(EFAULT) } else { Ok(()) }
    }
}
