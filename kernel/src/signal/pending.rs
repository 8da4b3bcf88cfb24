//! Signals that have been sent and not yet acted on.

use alloc::vec::Vec;
use linux_raw_sys::general::*;

use super::{SigSet, bit};
use crate::arch::heap;
use crate::process::{Pid, with_current};

/// The start of `siginfo_t`. The rest of its 128 bytes is always zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SigInfo {
    pub number: u32,
    pub errno: i32,
    /// Why it was sent. From 1 up, it came from the kernel.
    pub code: i32,
    pub padding: u32,
    /// A union: the address of a fault, or the sender's pid and uid and what goes with them.
    pub details: [u64; 4],
}

impl SigInfo {
    pub fn fault(number: u32, code: u32, address: u64) -> SigInfo {
        SigInfo { number, code: code as i32, details: [address, 0, 0, 0], ..SigInfo::default() }
    }

    pub fn from_kernel(number: u32) -> SigInfo {
        SigInfo::fault(number, SI_KERNEL, 0)
    }

    pub fn sent_by(number: u32, code: i32, pid: Pid, uid: u32) -> SigInfo {
        SigInfo::fault(number, code as u32, (uid as u64) << 32 | pid as u64)
    }

    pub fn from_caller(number: u32, code: i32) -> SigInfo {
        with_current(|thread| {
            SigInfo::sent_by(
                number,
                code,
                thread.process.pid,
                thread.process.credentials.get().user.real,
            )
        })
    }

    pub fn address(&self) -> u64 {
        self.details[0]
    }

    pub fn words(&self) -> [u64; 6] {
        let [a, b, c, d] = self.details;
        [(self.errno as u64) << 32 | self.number as u64, self.code as u32 as u64, a, b, c, d]
    }

    pub fn padded(self) -> [u64; 16] {
        let mut words = [0; 16];
        words[..6].copy_from_slice(&self.words());
        words
    }
}

/// These go first, so that a fault's handler sees the faulting instruction and not another handler's.
const FAULTS: SigSet = bit(SIGSEGV) | bit(SIGBUS) | bit(SIGILL) | bit(SIGTRAP) | bit(SIGFPE);

#[derive(Default)]
pub struct Pending {
    set: SigSet,
    queue: Vec<SigInfo>,
}

impl Pending {
    pub fn set(&self) -> SigSet {
        self.set
    }

    /// Real-time signals queue, up to `limit`. Any other is pending or not, however often it is sent.
    /// Returns false if a real-time signal found no room.
    pub(super) fn add(&mut self, info: SigInfo, limit: u64) -> bool {
        let is_pending = self.set & bit(info.number) != 0;
        if is_pending && info.number < SIGRTMIN {
            return true;
        }
        let is_full = is_pending && self.queue.len() as u64 >= limit;
        if !is_full && heap::make_room(&mut self.queue, 1).is_ok() {
            self.queue.push(info);
        } else if info.number >= SIGRTMIN {
            return false;
        }
        // As on Linux, with no room a classic signal still arrives, and only its details are lost.
        self.set |= bit(info.number);
        true
    }

    /// The lowest-numbered of `wanted`, and of those the oldest.
    pub(super) fn take(&mut self, wanted: SigSet) -> Option<SigInfo> {
        let choices = self.set & wanted;
        if choices == 0 {
            return None;
        }
        let number =
            if choices & FAULTS != 0 { choices & FAULTS } else { choices }.trailing_zeros() + 1;
        let info = match self.queue.iter().position(|info| info.number == number) {
            Some(index) => self.queue.remove(index),
            None => SigInfo { number, ..SigInfo::default() },
        };
        if !self.queue.iter().any(|info| info.number == number) {
            self.set &= !bit(number);
        }
        Some(info)
    }

    pub fn discard(&mut self, unwanted: SigSet) {
        self.set &= !unwanted;
        self.queue.retain(|info| bit(info.number) & unwanted == 0);
    }
}
