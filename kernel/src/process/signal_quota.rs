//! RLIMIT_SIGPENDING. It limits the signals that are queued for all of a user's processes and threads
//! together, so each queue keeps count of what it has added to its user's total.

use alloc::{collections::BTreeMap, vec::Vec};
use arch::signal::{SigInfo, SigSet};
use arch::{heap, sync::Lock};
use linux_raw_sys::general::{SI_USER, SIGRTMIN};

use super::{limits::MAX_QUEUED_SIGNALS, pending::Pending, signal_state::bit};

/// How many real-time signals are queued, by user id.
static QUEUED: Lock<BTreeMap<u32, u64>> = Lock::new(BTreeMap::new());

/// One real-time signal's part of that.
struct Charge {
    number: u32,
    uid: u32,
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut queued = QUEUED.lock();
        match queued.get_mut(&self.uid) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = queued.remove(&self.uid),
        }
    }
}

#[derive(Default)]
pub struct CountedPending {
    pending: Pending,
    charges: Lock<Vec<Charge>>,
}

impl CountedPending {
    pub fn set(&self) -> SigSet {
        self.pending.set()
    }

    /// `uid` and `limit` are the receiver's. Returns false if the sender is to get EAGAIN.
    pub fn add(&self, info: SigInfo, uid: u32, limit: u64) -> bool {
        let is_from_sigqueue_or_tkill = info.code < 0;
        if info.number < SIGRTMIN && (!is_from_sigqueue_or_tkill || limit == MAX_QUEUED_SIGNALS) {
            return self.pending.add(info, u64::MAX);
        }
        let (own, total) =
            (self.charges.lock().len() as u64, *QUEUED.lock().get(&uid).unwrap_or(&0));
        let own_limit = limit.saturating_sub(total.saturating_sub(own));
        // As on Linux, `kill` and the classic signals are never refused. Past the limit they lose their details.
        let without_details = SigInfo { number: info.number, ..SigInfo::default() };
        if info.number < SIGRTMIN {
            return self
                .pending
                .add(if own < own_limit { info } else { without_details }, u64::MAX);
        }
        if heap::make_room(&mut self.charges.lock(), 1).is_ok() && self.pending.add(info, own_limit)
        {
            self.charges.lock().push(Charge { number: info.number, uid });
            *QUEUED.lock().entry(uid).or_default() += 1;
            return true;
        }
        let is_pending = self.set() & bit(info.number) != 0;
        info.code == SI_USER as i32 && (is_pending || self.pending.add(without_details, u64::MAX))
    }

    pub fn take(&self, wanted: SigSet) -> Option<SigInfo> {
        let info = self.pending.take(wanted)?;
        if info.number >= SIGRTMIN {
            let mut charges = self.charges.lock();
            if let Some(index) = charges.iter().position(|charge| charge.number == info.number) {
                charges.swap_remove(index);
            }
        }
        Some(info)
    }

    pub fn discard(&self, unwanted: SigSet) {
        self.pending.discard(unwanted);
        self.charges.lock().retain(|charge| bit(charge.number) & unwanted == 0);
    }
}
