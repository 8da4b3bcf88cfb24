//! Futexes, with a queue for each word that anybody is waiting on.

use abi::errno::*;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::rc::Rc;
use arch::{sync::Lock, uaccess::UserPtr};
use core::cell::Cell;

use super::{Thread, caller, current};
use crate::sched::{scheduler, sleep};

pub const ANY_BITS: u32 = u32::MAX;

/// An address space and an address, or a file's pages and an offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(usize, u64);

struct Waiter {
    thread: Rc<Thread>,
    bits: u32,
    /// Which queue it is in. None once it has been woken.
    key: Cell<Option<Key>>,
}

static QUEUES: Lock<BTreeMap<Key, VecDeque<Rc<Waiter>>>> = Lock::new(BTreeMap::new());

impl Key {
    pub fn private(word: UserPtr) -> Result<Key, Errno> {
        if !word.0.is_multiple_of(4) {
            return Err(EINVAL);
        }
        word.check(4)?;
        Ok(Key(Rc::as_ptr(&caller::memory()).addr(), word.0))
    }

    pub fn shared(word: UserPtr) -> Result<Key, Errno> {
        let private = Key::private(word)?;
        let mapping = caller::memory().lock().find(word.0).cloned();
        if let Some(mapping) = mapping.filter(|mapping| mapping.is_shared())
            && let Some((file, offset)) = mapping.file_at(word.0)
        {
            return Ok(Key(Rc::as_ptr(&file.pages).addr(), offset));
        }
        Ok(private)
    }
}

fn enqueue(key: Key, waiter: Rc<Waiter>) {
    waiter.key.set(Some(key));
    QUEUES.lock().entry(key).or_default().push_back(waiter);
}

/// Takes off the first that is `wanted`.
fn dequeue(key: Key, wanted: impl Fn(&Rc<Waiter>) -> bool) -> Option<Rc<Waiter>> {
    let mut queues = QUEUES.lock();
    let queue = queues.get_mut(&key)?;
    let waiter = queue.remove(queue.iter().position(wanted)?)?;
    if queue.is_empty() {
        queues.remove(&key);
    }
    waiter.key.set(None);
    Some(waiter)
}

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
    let me = Rc::new(Waiter { thread: current(), bits, key: Cell::new(None) });
    enqueue(key, me.clone());
    while me.key.get().is_some() {
        if let Err(errno) = sleep(deadline)
            && let Some(key) = me.key.get()
        {
            dequeue(key, |waiter| Rc::ptr_eq(waiter, &me));
            return Err(errno);
        }
    }
    Ok(())
}

pub fn wake(key: Key, most: u64, bits: u32) -> u64 {
    let mut woken = 0;
    while woken < most
        && let Some(waiter) = dequeue(key, |waiter| waiter.bits & bits != 0)
    {
        scheduler::wake(&waiter.thread);
        woken += 1;
    }
    woken
}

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
    QUEUES.lock().get(&key).map_or(0, VecDeque::len) as u64
}
