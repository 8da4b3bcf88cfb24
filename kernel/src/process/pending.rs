//! Signals that have been sent and not yet acted on.

use alloc::vec::Vec;
use arch::signal::{SigInfo, SigSet};
use arch::{heap, sync::Lock};
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::signal_state::bit;

/// These go first, so that a fault's handler sees the faulting instruction and not another handler's.
const FAULTS: SigSet = bit(SIGSEGV) | bit(SIGBUS) | bit(SIGILL) | bit(SIGTRAP) | bit(SIGFPE);

#[derive(Default)]
pub struct Pending {
    set: Cell<SigSet>,
    queue: Lock<Vec<SigInfo>>,
}

impl Pending {
    pub fn set(&self) -> SigSet {
        self.set.get()
    }

    /// Real-time signals queue, up to `limit`. Any other is pending or not, however often it is sent.
    /// Returns false if a real-time signal found no room.
    pub fn add(&self, info: SigInfo, limit: u64) -> bool {
        let is_pending = self.set() & bit(info.number) != 0;
        if is_pending && info.number < SIGRTMIN {
            return true;
        }
        let mut queue = self.queue.lock();
        let is_full = info.number >= SIGRTMIN && queue.len() as u64 >= limit;
        if !is_full && heap::make_room(&mut queue, 1).is_ok() {
            queue.push(info);
        } else if info.number >= SIGRTMIN {
            return false;
        }
        // As on Linux, with no room a classic signal still arrives, and only its details are lost.
        self.set.set(self.set() | bit(info.number));
        true
    }

    /// The lowest-numbered of `wanted`, and of those the oldest.
    pub fn take(&self, wanted: SigSet) -> Option<SigInfo> {
        let choices = self.set() & wanted;
        if choices == 0 {
            return None;
        }
        let number =
            if choices & FAULTS != 0 { choices & FAULTS } else { choices }.trailing_zeros() + 1;
        let mut queue = self.queue.lock();
        let info = match queue.iter().position(|info| info.number == number) {
            Some(index) => queue.remove(index),
            None => SigInfo { number, ..SigInfo::default() },
        };
        if !queue.iter().any(|info| info.number == number) {
            self.set.set(self.set() & !bit(number));
        }
        Some(info)
    }

    pub fn discard(&self, unwanted: SigSet) {
        self.set.set(self.set() & !unwanted);
        self.queue.lock().retain(|info| bit(info.number) & unwanted == 0);
    }
}
