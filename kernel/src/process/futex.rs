//! Futexes. A lock lives in the program's memory, and is taken there with no crossing. The kernel
//! is called only to sleep on a busy one, or to wake a sleeper.

use abi::errno::{EAGAIN, EINVAL, Errno};
use alloc::{rc::Rc, vec::Vec};
use arch::{heap, sync::Lock, uaccess::UserPtr};

use super::{Thread, caller, current};
use crate::sched::{scheduler, sleep};

pub const ANY_BITS: u32 = u32::MAX;
const BUCKET_BITS: u32 = 10;

/// Names a word: by address space and address, or if processes share it, by its file and offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(usize, u64);

struct Waiter {
    thread: Rc<Thread>,
    bits: u32,
}

/// A hash table. Each bucket has its waiters in the order in which they came.
static BUCKETS: [Lock<Vec<Waiter>>; 1 << BUCKET_BITS] = [const { Lock::new(Vec::new()) }; _];

impl Key {
    /// For a word that the program says no other process uses.
    #[inline(always)]
    pub fn private(word: UserPtr) -> Result<Key, Errno> {
        if !word.0.is_multiple_of(4) {
            return Err(EINVAL);
        }
        word.check(4)?;
        Ok(Key(Rc::as_ptr(&caller::memory()).addr(), word.0))
    }

    pub fn shared(word: UserPtr) -> Result<Key, Errno> {
        let (private, memory) = (Key::private(word)?, caller::memory());
        let space = memory.lock();
        let mapping = space.find(word.0).filter(|mapping| mapping.is_shared());
        let file = mapping.and_then(|mapping| mapping.file_at(word.0));
        Ok(file.map_or(private, |(file, offset)| Key(Rc::as_ptr(&file.pages).addr(), offset)))
    }

    /// Multiplying by a large odd number stirs every bit into the top ones.
    fn bucket(self) -> &'static Lock<Vec<Waiter>> {
        let hash = (self.0 as u64 ^ self.1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &BUCKETS[(hash >> (64 - BUCKET_BITS)) as usize]
    }
}

/// Sleeps only if the word still holds `expected`, so a wake-up just before the call is not lost.
pub fn wait(
    key: Key,
    word: UserPtr,
    expected: u32,
    deadline: Option<u64>,
    bits: u32,
) -> Result<(), Errno> {
    if word.read::<u32>()? != expected {
        return Err(EAGAIN);
    }
    let thread = current();
    enqueue(key, Waiter { thread: thread.clone(), bits });
    while thread.futex.get().is_some() {
        // It may have been moved to another word meanwhile.
        if let Err(errno) = sleep(deadline)
            && let Some(key) = thread.futex.get()
        {
            dequeue(key, |waiter| Rc::ptr_eq(&waiter.thread, &thread));
            return Err(errno);
        }
    }
    Ok(())
}

/// Returns how many were woken.
pub fn wake(key: Key, most: u64, bits: u32) -> u64 {
    let mut woken = 0;
    while woken < most
        && let Some(waiter) = dequeue(key, |waiter| waiter.bits & bits != 0)
    {
        scheduler::wake(&waiter.thread);
        // One that is stopped would sit on the wake-up, so the next gets it too.
        woken += !waiter.thread.process.signals.is_stopped.get() as u64;
    }
    woken
}

/// Has some waiters wait on another word instead, and returns how many.
pub fn requeue(from: Key, to: Key, most: u64) -> u64 {
    let count = count_waiters(from).min(most);
    for _ in 0..count {
        if let Some(waiter) = dequeue(from, |_| true) {
            enqueue(to, waiter);
        }
    }
    count
}

pub fn count_waiters(key: Key) -> u64 {
    let waiters = key.bucket().lock();
    waiters.iter().filter(|waiter| waiter.thread.futex.get() == Some(key)).count() as u64
}

fn enqueue(key: Key, waiter: Waiter) {
    waiter.thread.futex.set(Some(key));
    key.bucket().lock().push(waiter);
}

/// Takes off the first waiter that `wanted` accepts.
fn dequeue(key: Key, wanted: impl Fn(&Waiter) -> bool) -> Option<Waiter> {
    let mut waiters = key.bucket().lock();
    let is_it = |waiter: &Waiter| waiter.thread.futex.get() == Some(key) && wanted(waiter);
    let index = waiters.iter().position(is_it)?;
    let waiter = waiters.remove(index);
    heap::give_back_room(&mut waiters);
    waiter.thread.futex.set(None);
    Some(waiter)
}
