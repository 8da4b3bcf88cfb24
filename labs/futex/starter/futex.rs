//! Futexes. A lock lives in the program's memory, and is taken there with no crossing. The kernel
//! is called only to sleep on a busy one, or to wake a sleeper. linux/futex_call.rs is what calls these.

use abi::errno::*;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::{rc::Rc, vec::Vec};
use arch::{sync::Lock, uaccess::UserPtr};
use core::cell::Cell;

use super::{Thread, caller, current};
use crate::sched::{scheduler, sleep};

pub const ANY_BITS: u32 = u32::MAX;

/// Names a word. Two threads mean the same word if their keys are equal. What is in one is up to you.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key;

impl Key {
    /// For a word that the program says no other process uses.
    pub fn private(word: UserPtr) -> Result<Key, Errno> {
        Ok(Key)
    }

    /// For a word that may be in a shared mapping.
    pub fn shared(word: UserPtr) -> Result<Key, Errno> {
        Ok(Key)
    }
}

/// Sleeps until a `wake`, unless the word no longer holds `expected`.
pub fn wait(
    key: Key,
    word: UserPtr,
    expected: u32,
    deadline: Option<u64>,
    bits: u32,
) -> Result<(), Errno> {
    Err(ENOSYS)
}

/// Wakes waiters that have any of these `bits`, and returns how many.
pub fn wake(key: Key, most: u64, bits: u32) -> u64 {
    0
}

/// Has some waiters wait on another word instead, and returns how many.
pub fn requeue(from: Key, to: Key, most: u64) -> u64 {
    0
}

pub fn count_waiters(key: Key) -> u64 {
    0
}
