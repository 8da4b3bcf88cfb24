//! A lock that may be held across a sleep, and so across a user copy, whose page fault may sleep.
//! A plain `Lock` may not.
//!
//! Each comer takes a ticket. Otherwise a thread that let go and came straight back would always win.

use arch::sync::{Global, Lock};
use core::cell::RefMut;
use core::ops::{Deref, DerefMut};

use super::WaitQueue;

pub struct SleepLock<T> {
    value: Lock<T>,
    next_ticket: Global<u32>,
    now_serving: Global<u32>,
    released: WaitQueue,
}

pub struct Guard<'a, T> {
    value: RefMut<'a, T>,
    lock: &'a SleepLock<T>,
}

impl<T> SleepLock<T> {
    pub const fn new(value: T) -> SleepLock<T> {
        let (next_ticket, now_serving) = (Global::new(0), Global::new(0));
        SleepLock { value: Lock::new(value), next_ticket, now_serving, released: WaitQueue::new() }
    }

    pub fn is_held(&self) -> bool {
        self.next_ticket.get() != self.now_serving.get()
    }

    pub fn lock(&self) -> Guard<'_, T> {
        let ticket = self.next_ticket.replace(self.next_ticket.get().wrapping_add(1));
        while self.now_serving.get() != ticket {
            self.released.wait_through_signals();
        }
        Guard { value: self.value.lock(), lock: self }
    }
}

impl<T: Default> Default for SleepLock<T> {
    fn default() -> SleepLock<T> {
        SleepLock::new(T::default())
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.lock.now_serving.update(|ticket| ticket.wrapping_add(1));
        if self.lock.is_held() {
            self.lock.released.wake_all(); // another thread has the next ticket
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
