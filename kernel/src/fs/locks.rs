//! The advisory locks on one file. flock's belong to an open file and cover all of it; fcntl's belong to
//! a process or an open file, and cover a range. The two kinds don't see each other.

use abi::errno::{EAGAIN, ENOLCK, Errno};
use alloc::vec::Vec;
use arch::{heap, sync::Lock};

use crate::sched::{Pid, WaitQueue};

const MAX_LOCKS: usize = 1024;
pub const TO_THE_END: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// By its address.
    File(usize),
    FileRange(usize),
    Process(Pid),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileLock {
    pub owner: Owner,
    pub start: u64,
    pub end: u64,
    pub exclusive: bool,
}

#[derive(Default)]
pub struct Locks {
    held: Lock<Vec<FileLock>>,
    pub released: WaitQueue,
}

impl FileLock {
    fn overlaps(&self, other: &FileLock) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn is_flock(&self) -> bool {
        matches!(self.owner, Owner::File(_))
    }

    fn blocks(&self, wanted: &FileLock) -> bool {
        self.overlaps(wanted)
            && self.is_flock() == wanted.is_flock()
            && self.owner != wanted.owner
            && (self.exclusive || wanted.exclusive)
    }
}

impl Locks {
    /// The first lock that stands in the way.
    pub fn conflict(&self, wanted: FileLock) -> Option<FileLock> {
        let held = self.held.lock();
        held.iter().filter(|held| held.blocks(&wanted)).min_by_key(|held| held.start).copied()
    }

    /// The owners of all that do.
    pub fn owners_in_the_way(&self, wanted: FileLock) -> Vec<Owner> {
        self.held.lock().iter().filter(|held| held.blocks(&wanted)).map(|held| held.owner).collect()
    }

    /// It replaces what its owner held in that range.
    pub fn acquire(&self, lock: FileLock) -> Result<(), Errno> {
        if self.conflict(lock).is_some() {
            return Err(EAGAIN);
        }
        self.make_room()?;
        self.cut_out(lock);
        // Its owner's locks of the same kind on either side become one with it.
        let mut held = self.held.lock();
        let touches = |other: &mut FileLock| {
            (other.owner, other.exclusive) == (lock.owner, lock.exclusive)
                && (other.end == lock.start || other.start == lock.end)
        };
        let whole = held.extract_if(.., touches).fold(lock, |whole, other| FileLock {
            start: whole.start.min(other.start),
            end: whole.end.max(other.end),
            ..whole
        });
        held.push(whole);
        Ok(())
    }

    /// Unlocking the middle of a lock makes two, so that can fail too.
    pub fn release(&self, range: FileLock) -> Result<(), Errno> {
        let splits = |held: &FileLock| {
            held.owner == range.owner && held.start < range.start && range.end < held.end
        };
        if self.held.lock().iter().any(splits) {
            self.make_room()?;
        }
        self.cut_out(range);
        Ok(())
    }

    #[inline(always)]
    pub fn release_all(&self, owner: Owner) {
        if !self.held.lock().is_empty() {
            self.cut_out(FileLock { owner, start: 0, end: TO_THE_END, exclusive: false });
            heap::give_back_room(&mut self.held.lock());
        }
    }

    fn make_room(&self) -> Result<(), Errno> {
        let mut held = self.held.lock();
        if held.len() >= MAX_LOCKS {
            return Err(ENOLCK);
        }
        heap::check_room(0).and_then(|()| heap::make_room(&mut held, 2)).map_err(|_| ENOLCK)
    }

    fn cut_out(&self, range: FileLock) {
        let mut locks = self.held.lock();
        while let Some(index) =
            locks.iter().position(|held| held.owner == range.owner && held.overlaps(&range))
        {
            let held = locks.swap_remove(index);
            let ends =
                [FileLock { end: range.start, ..held }, FileLock { start: range.end, ..held }];
            locks.extend(ends.into_iter().filter(|part| part.start < part.end));
        }
        self.released.wake_all();
    }
}
