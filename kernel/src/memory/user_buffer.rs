//! The program's side of a read or a write: one piece of memory, or several for readv and writev.
//! It counts what has been moved, since a call that fails part-way reports that count.

use abi::errno::{EFAULT, Errno};
use linux_raw_sys::general::iovec;

use crate::arch::frames::Frame;
use crate::arch::uaccess::{self, UserPtr};
use crate::{host, trap};

/// The most that Linux moves in one call.
const MAX_TRANSFER: usize = 0x7fff_f000;
/// A long transfer looks up from its work after each so many bytes.
const STRIDE: usize = 256 << 10;

pub struct UserBuffer<'a> {
    next: UserPtr,
    left_in_piece: usize,
    later_pieces: &'a [iovec],
    size: usize,
    done: usize,
}

impl UserBuffer<'_> {
    /// Checks only the range. Whether the memory exists comes out if and when it is used.
    pub fn new(start: UserPtr, size: usize) -> Result<UserBuffer<'static>, Errno> {
        start.check(size)?;
        let size = size.min(MAX_TRANSFER);
        Ok(UserBuffer { next: start, left_in_piece: size, later_pieces: &[], size, done: 0 })
    }

    pub fn of_pieces(pieces: &[iovec]) -> Result<UserBuffer<'_>, Errno> {
        let mut size = 0;
        for piece in pieces {
            UserPtr(piece.iov_base as u64).check(piece.iov_len as usize)?;
            size = MAX_TRANSFER.min(size + piece.iov_len as usize);
        }
        Ok(UserBuffer { next: UserPtr(0), left_in_piece: 0, later_pieces: pieces, size, done: 0 })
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
        (self.done, self.size) = (done, done);
    }

    /// What read or write returns: an error only if nothing at all was moved.
    pub fn result(&self, outcome: Result<(), Errno>) -> Result<u64, Errno> {
        if self.done == 0 {
            outcome?;
        }
        Ok(self.done as u64)
    }

    // Each of these moves as much as fits.

    pub fn put(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        self.transfer(bytes.len(), |to, at, count| {
            uaccess::copy_to_user(to, &bytes[at..at + count])
        })
    }

    pub fn put_zeros(&mut self, count: usize) -> Result<(), Errno> {
        self.transfer(count, |to, _, count| uaccess::zero_user(to, count))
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
        let mut next_look = STRIDE;
        while self.remaining() > 0 {
            if self.done >= next_look {
                next_look += STRIDE;
                if trap::look_for_signals() {
                    break;
                }
            }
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
        let wanted = wanted.min(self.remaining());
        let mut at = 0;
        while at < wanted {
            while self.left_in_piece == 0 {
                let piece = self.later_pieces.split_off_first().ok_or(EFAULT)?;
                (self.next, self.left_in_piece) =
                    (UserPtr(piece.iov_base as u64), piece.iov_len as usize);
            }
            let count = self.left_in_piece.min(wanted - at);
            let copied = copy(self.next, at, count);
            self.next = self.next.plus(copied);
            self.left_in_piece -= copied;
            self.done += copied;
            if copied < count {
                return Err(EFAULT);
            }
            if self.done % STRIDE < copied {
                host::show_life();
            }
            at += count;
        }
        Ok(())
    }
}
