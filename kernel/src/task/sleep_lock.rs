//! A lock that may be held across a sleep, and so across a user copy, whose page fault may sleep.
//! A plain `Lock` may not.

use core::cell::{RefCell, RefMut};
use core::ops::{Deref, DerefMut};

use super::WaitQueue;

#[derive(Default)]
pub struct SleepLock<T> {
    value: RefCell<T>,
    released: WaitQueue,
}

pub struct Guard<'a, T> {
    value: RefMut<'a, T>,
    released: &'a WaitQueue,
}

impl<T> SleepLock<T> {
    pub fn lock(&self) -> Guard<'_, T> {
        loop {
            match self.value.try_borrow_mut() {
                Ok(value) => return Guard { value, released: &self.released },
                Err(_) => self.released.wait_through_signals(),
            }
        }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.released.wake_all();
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
