//! Waits on a futex. The kernel knows only of a word, so what it stands for comes from the functions on the
//! thread's stack, and who holds it from what the C library keeps beside it.

use linux_raw_sys::general::{
    FUTEX_CMD_MASK, FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_PRIVATE_FLAG, FUTEX_TID_MASK,
};
use std::collections::BTreeMap;

use super::{Waiter, list};
use crate::explain::places::Places;
use running::crossing::{Regions, region_at};

/// What a word of musl's plain mutex holds, in place of an owner.
const MUSL_IS_LOCKED: u32 = 16;
/// And of glibc's, which has its owner two words on.
const GLIBC_IS_CONTENDED: u32 = 2;
/// A variable of more bytes than this is an array or a struct.
const LARGEST_LOCK: u64 = 56;

impl Waiter<'_> {
    fn is_inside(&self, word: &str) -> bool {
        self.own_line
            .iter()
            .flat_map(|own| &own.below)
            .any(|function| function.to_lowercase().contains(word))
    }

    fn word(&self, index: usize) -> Option<u32> {
        self.bytes_at(0).as_chunks().0.get(index).map(|word| u32::from_le_bytes(*word))
    }

    /// The thread that has the mutex, if this one waits for a mutex that records that.
    pub(super) fn holder(&self) -> Option<i32> {
        let inherits = matches!(
            self.arguments[1] as u32 & FUTEX_CMD_MASK as u32,
            FUTEX_LOCK_PI | FUTEX_LOCK_PI2
        );
        let (word, is_pthreads) =
            (self.word(0)?, self.is_inside("mutex_lock") || self.is_inside("mutex_timedlock"));
        let owner = match word & FUTEX_TID_MASK {
            _ if self.call != "futex" || !self.thread.is_blocked => return None,
            owner if inherits => owner,
            _ if !is_pthreads => return None,
            _ if word == GLIBC_IS_CONTENDED => self.word(2)?,
            MUSL_IS_LOCKED => return None,
            owner => owner,
        };
        (owner != 0).then_some(owner as i32)
    }

    /// A private mutex names a holder in another process only if fork copied it so.
    pub(super) fn was_forked_locked(&self) -> bool {
        let is_elsewhere = |owner: i32| {
            let mut processes = self.world.processes.values();
            processes.any(|other| other.pid != self.thread.pid && other.threads.contains(&owner))
        };
        self.arguments[1] as u32 & FUTEX_PRIVATE_FLAG != 0
            && self.holder().is_some_and(is_elsewhere)
    }

    pub(super) fn lock(&self, regions: &Regions, places: &mut Places) -> String {
        let address = self.arguments[0];
        let variable =
            self.own_line.as_ref().and_then(|own| places.variable(regions, own.pc, address));
        let named = |kind: &str| match &variable {
            Some((name, _, ..=LARGEST_LOCK)) => format!("the {kind} `{name}`"),
            Some((name, offset, _)) => format!("the {kind} at byte {offset} of `{name}`"),
            None => format!("the {kind} at {address:#x}"),
        };
        match self.holder() {
            Some(owner) if owner == self.thread.tid => {
                format!("waits for {}, which it holds itself", named("mutex"))
            }
            Some(owner) if self.was_forked_locked() => format!(
                "waits for {}, which fork copied while thread {owner} held it. Nobody unlocks the copy",
                named("mutex")
            ),
            Some(owner)
                if self
                    .world
                    .processes
                    .values()
                    .any(|process| process.threads.contains(&owner)) =>
            {
                format!("waits for {}, which thread {owner} holds", named("mutex"))
            }
            Some(owner) => {
                format!("waits for {}, which thread {owner} held when it ended", named("mutex"))
            }
            None if self.is_inside("join") => {
                self.joined(regions).map_or("waits for a thread to end".into(), |tid| {
                    format!("waits for thread {tid} to end")
                })
            }
            None if self.is_inside("mutex")
                && self.word(0).is_some_and(|word| word & FUTEX_TID_MASK == MUSL_IS_LOCKED) =>
            {
                format!(
                    "waits for {}. musl does not record who holds it; glibc does (CC=gcc)",
                    named("mutex")
                )
            }
            None if self.is_inside("mutex") => format!("waits for {}", named("mutex")),
            // It may have been signalled: musl keeps it asleep until the mutex is free.
            None if self.is_inside("cond") => "waits on a condition variable".into(),
            None if self.is_inside("sem_") => {
                format!("waits for {} to be posted", named("semaphore"))
            }
            None if self.is_inside("barrier") => "waits for more threads to reach a barrier".into(),
            None if self.is_inside("rwlock") => format!("waits for {}", named("read-write lock")),
            None => format!("waits for another thread to wake {}", named("futex")),
        }
    }

    /// A library keeps its record of a thread at the top of that thread's stack.
    fn joined(&self, regions: &Regions) -> Option<i32> {
        let stack = region_at(regions, self.arguments[0])?;
        let mut siblings =
            self.world.threads.iter().filter(|other| {
                other.pid == self.thread.pid && stack.range.contains(&other.entry.sp)
            });
        siblings.next().filter(|_| siblings.next().is_none()).map(|thread| thread.tid)
    }
}

/// `holders` says whom each thread waits for. There is a line for each ring in that.
pub(super) fn deadlocks(holders: &BTreeMap<i32, i32>) -> String {
    let mut text = String::new();
    for &first in holders.keys() {
        let mut ring = vec![first];
        while let Some(&next) =
            holders.get(&ring[ring.len() - 1]).filter(|next| **next > first && !ring.contains(next))
        {
            ring.push(next);
        }
        if ring.len() > 1 && holders.get(&ring[ring.len() - 1]) == Some(&first) {
            let holder = if ring.len() == 2 { "the other" } else { "the next" };
            let threads = list(ring.iter().map(i32::to_string).collect());
            text += &format!(
                "  threads {threads} each wait for a mutex that {holder} holds: a deadlock\n"
            );
        }
    }
    text
}
