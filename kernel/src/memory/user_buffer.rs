//! The program's buffer in a read or a write: one piece of memory, or several for readv and writev.
//! It counts the bytes that have been copied, since a call that fails part-way returns that count.

use abi::errno::{EFAULT, Errno};
use arch::frames::Frame;
use arch::uaccess::{self, UserPtr};
use zerocopy::{FromBytes, IntoBytes};

use crate::{host, sched};

/// The most that Linux moves in one call.
const MAX_TRANSFER: usize = 0x7fff_f000;
/// After each so many bytes, a long transfer tells the host that the kernel has not hung.
const STRIDE: usize = 256 << 10;

/// One piece, as C's `struct iovec`.
#[repr(C)]
#[derive(FromBytes, IntoBytes)]
pub struct Iovec {
    pub address: u64,
    pub length: u64,
}

pub struct UserBuffer<'a> {
    /// How many bytes have been copied, and how many are left.
    done: usize,
    remaining: usize,
    /// The address of the next byte, and how much is left of the piece that it is in.
    next: UserPtr,
    left_in_piece: usize,
    later_pieces: &'a [Iovec],
}

impl UserBuffer<'_> {
    /// Checks only that the range is below the kernel. If it is not mapped, a copy finds that out.
    pub fn new(start: UserPtr, size: usize) -> Result<UserBuffer<'static>, Errno> {
        start.check(size)?;
        let remaining = size.min(MAX_TRANSFER);
        Ok(UserBuffer { done: 0, remaining, next: start, left_in_piece: size, later_pieces: &[] })
    }

    pub fn of_pieces(pieces: &[Iovec]) -> Result<UserBuffer<'_>, Errno> {
        let mut remaining = 0;
        for piece in pieces {
            UserPtr(piece.address).check(piece.length as usize)?;
            remaining = MAX_TRANSFER.min(remaining + piece.length as usize);
        }
        Ok(UserBuffer {
            done: 0,
            remaining,
            next: UserPtr(0),
            left_in_piece: 0,
            later_pieces: pieces,
        })
    }

    pub fn done(&self) -> usize {
        self.done
    }

    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// What read or write returns: the count, or an error if nothing at all was copied.
    pub fn result(&self, outcome: Result<(), Errno>) -> Result<u64, Errno> {
        match outcome {
            Err(errno) if self.done == 0 => Err(errno),
            _ => Ok(self.done as u64),
        }
    }

    /// Copies from the program until `bytes` is full or the buffer ends. The other three work likewise.
    #[inline(always)]
    pub fn copy_in(&mut self, bytes: &mut [u8]) -> Result<(), Errno> {
        let mut at = 0;
        while at < bytes.len() && self.remaining > 0 {
            let count = self.fit_in_piece(bytes.len() - at);
            let copied = uaccess::copy_from_user(&mut bytes[at..at + count], self.next);
            self.advance(copied, count)?;
            at += count;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn copy_out(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        let mut at = 0;
        while at < bytes.len() && self.remaining > 0 {
            let count = self.fit_in_piece(bytes.len() - at);
            self.advance(uaccess::copy_to_user(self.next, &bytes[at..at + count]), count)?;
            at += count;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn copy_in_to_frame(
        &mut self,
        frame: &Frame,
        mut at: usize,
        size: usize,
    ) -> Result<(), Errno> {
        let end = at + size;
        while at < end && self.remaining > 0 {
            let count = self.fit_in_piece(end - at);
            self.advance(uaccess::copy_frame_from_user(frame, at, self.next, count), count)?;
            at += count;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn copy_out_of_frame(
        &mut self,
        frame: &Frame,
        mut at: usize,
        size: usize,
    ) -> Result<(), Errno> {
        let end = at + size;
        while at < end && self.remaining > 0 {
            let count = self.fit_in_piece(end - at);
            self.advance(uaccess::copy_frame_to_user(self.next, frame, at, count), count)?;
            at += count;
        }
        Ok(())
    }

    /// It may stop early, at the end of a piece.
    #[inline(always)]
    pub fn fill_with_zeros(&mut self, size: usize) -> Result<(), Errno> {
        let count = self.fit_in_piece(size);
        self.advance(uaccess::zero_user(self.next, count), count)
    }

    /// How many of `wanted` bytes one copy can move. If the piece is used up, this first goes on to the next.
    fn fit_in_piece(&mut self, wanted: usize) -> usize {
        if self.left_in_piece == 0
            && let Some(piece) = self.later_pieces.split_off_first()
        {
            self.next = UserPtr(piece.address);
            self.left_in_piece = piece.length as usize;
        }
        wanted.min(self.left_in_piece).min(self.remaining)
    }

    /// A copy that stops short has come to a bad address.
    fn advance(&mut self, copied: usize, wanted: usize) -> Result<(), Errno> {
        if self.done % STRIDE + copied >= STRIDE {
            host::heartbeat();
        }
        self.done += copied;
        self.remaining -= copied;
        self.next = self.next.plus(copied);
        self.left_in_piece -= copied;
        if copied < wanted { Err(EFAULT) } else { Ok(()) }
    }

    /// Lets no more than `count` further bytes be copied.
    pub fn limit(&mut self, count: u64) {
        self.remaining = self.remaining.min(count as usize);
    }

    /// Sets the count that the call will return, when that is not what was copied. Nothing more is copied.
    pub fn end_at(&mut self, done: usize) {
        self.done = done;
        self.remaining = 0;
    }

    /// For a device that never runs dry, where only a signal can end a long call early. `step` copies some bytes.
    pub fn repeat(&mut self, step: fn(&mut UserBuffer) -> Result<(), Errno>) -> Result<(), Errno> {
        step(self)?;
        while self.remaining > 0 && sched::let_others_run().is_ok() {
            step(self)?;
        }
        Ok(())
    }
}
