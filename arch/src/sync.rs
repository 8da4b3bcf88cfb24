//! Shared state, for one CPU and a kernel that is never preempted.

use core::cell::{Cell, RefCell, RefMut};
use core::ops::Deref;

/// Lends its contents to one user at a time, until the guard goes out of scope. With nothing running
/// in parallel, it needs no atomic instruction, and the compiler often removes it altogether.
#[derive(Default)]
pub struct Lock<T>(RefCell<T>);

// SAFETY: `Sync` is about running in parallel, and nothing here does: threads take turns on the one
// CPU, only in `Context::switch_to`.
unsafe impl<T> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Lock<T> {
        Lock(RefCell::new(value))
    }

    /// No other CPU could release a held lock, so waiting would be for ever. Finding it held is a
    /// bug, and panics: it was taken twice, or kept across a sleep.
    #[track_caller]
    pub fn lock(&self) -> RefMut<'_, T> {
        self.0.borrow_mut()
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
