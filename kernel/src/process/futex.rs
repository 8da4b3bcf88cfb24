//! Futexes. A lock lives in the program's memory, and is taken there with no crossing. The kernel
//! is called only to sleep on a busy one, or to wake a sleeper.

use abi::errno::{EAGAIN, EINVAL, Errno};
use alloc::{collections::BTreeMap, rc::Rc};
use core::cell::Cell;

use super::{Thread, current, scheduler, sleep};
use crate::arch::{sync::Global, sync::Lock, uaccess::UserPtr};

pub const ANY_BITS: u32 = u32::MAX;

/// Names a word: by its file and offset if processes share it, or else by address space and address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(usize, u64);

pub struct Waiter {
    pub thread: Rc<Thread>,
    bits: u32,
    /// Its place in `WAITERS`. None once it has been woken.
    place: Cell<Option<(Key, u64)>>,
}

/// By word, and then by ticket, which is the order in which they came.
static WAITERS: Lock<BTreeMap<(Key, u64), Rc<Waiter>>> = Lock::new(BTreeMap::new());
static LAST_TICKET: Global<u64> = Global::new(0);

pub fn key(word: UserPtr) -> Result<Key, Errno> {
    if !word.0.is_multiple_of(4) {
        return Err(EINVAL);
    }
    word.check(4)?;
    let space = current().process.memory();
    let shared =
        space.lock().find(word.0).filter(|mapping| mapping.is_shared()).and_then(|mapping| {
            mapping.file_at(word.0).map(|(inode, offset)| Key(Rc::as_ptr(inode).addr(), offset))
        });
    Ok(shared.unwrap_or(Key(Rc::as_ptr(&space).addr(), word.0)))
}

/// Sleeps only if the word still holds `expected`, so a wake-up just before the call is not lost.
pub fn wait(word: UserPtr, expected: u32, deadline: Option<u64>, bits: u32) -> Result<(), Errno> {
    let key = key(word)?;
    if word.read::<u32>()? != expected {
        return Err(EAGAIN);
    }
    let waiter = Rc::new(Waiter { thread: current(), bits, place: Cell::new(None) });
    enqueue(key, waiter.clone());
    while waiter.place.get().is_some() {
        if let Err(errno) = sleep(deadline)
            && let Some(place) = waiter.place.get()
        {
            WAITERS.lock().remove(&place);
            return Err(errno);
        }
    }
    Ok(())
}

/// Returns how many were woken.
pub fn wake(word: UserPtr, most: u64, bits: u32) -> Result<u64, Errno> {
    let key = key(word)?;
    let mut woken = 0;
    while woken < most
        && let Some(waiter) = dequeue(key, |waiter| waiter.bits & bits != 0)
    {
        scheduler::wake(&waiter.thread);
        woken += 1;
    }
    Ok(woken)
}

pub fn enqueue(key: Key, waiter: Rc<Waiter>) {
    LAST_TICKET.set(LAST_TICKET.get() + 1);
    waiter.place.set(Some((key, LAST_TICKET.get())));
    WAITERS.lock().insert((key, LAST_TICKET.get()), waiter);
}

/// Takes off the first waiter that `wanted` accepts.
pub fn dequeue(key: Key, wanted: impl Fn(&Waiter) -> bool) -> Option<Rc<Waiter>> {
    let mut waiters = WAITERS.lock();
    let (&place, _) =
        waiters.range((key, 0)..=(key, u64::MAX)).find(|(_, waiter)| wanted(waiter))?;
    let waiter = waiters.remove(&place)?;
    waiter.place.set(None);
    Some(waiter)
}

pub fn count_waiters(key: Key) -> u64 {
    WAITERS.lock().range((key, 0)..=(key, u64::MAX)).count() as u64
}
