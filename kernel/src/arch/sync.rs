//! Shared state, for one CPU and a kernel that is never preempted.

use core::{cell::Cell, ops::Deref};
use spin::mutex::{SpinMutex, SpinMutexGuard};

pub type Guard<'a, T> = SpinMutexGuard<'a, T>;

/// Lends its contents to one user at a time, until the guard goes out of scope.
#[derive(Default)]
pub struct Lock<T>(SpinMutex<T>);

// SAFETY: `Sync` is about running in parallel, and nothing here does: threads take turns on the one
// CPU, only in `switch_to`.
unsafe impl<T> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Lock<T> {
        Lock(SpinMutex::new(value))
    }

    /// No other CPU could release a held lock, so waiting would be for ever. Finding it held is a
    /// bug: it was taken twice, or kept across a sleep.
    #[track_caller]
    pub fn lock(&self) -> Guard<'_, T> {
        self.0.try_lock().expect("this lock is already held")
    }
}

/// A global variable with `get` and `set`. It lends no references, so it needs no lock.
#[repr(transparent)]
pub struct Global<T>(Cell<T>);

// SAFETY: as for `Lock`.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Global<T> {
        Global(Cell::new(value))
    }
}

impl<T> Deref for Global<T> {
    type Target = Cell<T>;

    fn deref(&self) -> &Cell<T> {
        &self.0
    }
}
