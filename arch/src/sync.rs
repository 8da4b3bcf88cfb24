//! Global variables, for one CPU and a kernel that is never preempted.
//!
//! Rust allows a `static` only if its type is `Sync`: safe to use from code that runs in parallel. Nothing in this
//! kernel runs in parallel, since one thread gives the CPU to the next only in `Context::switch_to`. The two types here
//! tell the compiler so.

use alloc::rc::Rc;
use core::cell::{Cell, RefCell, RefMut};
use core::ops::Deref;

/// Lends its contents to one user at a time. `lock` returns a guard, which acts as a pointer to the contents, and
/// unlocks when it goes out of scope. It needs no atomic instruction, and the compiler often removes it altogether.
#[derive(Default)]
pub struct Lock<T>(RefCell<T>);

// SAFETY: only one CPU ever reaches the contents. See `check_cpu`.
unsafe impl<T> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Lock<T> {
        Lock(RefCell::new(value))
    }

    /// No other CPU could release a held lock, so waiting would be for ever. Finding it held is a
    /// bug, and panics: it was taken twice, or kept across a sleep.
    #[track_caller]
    pub fn lock(&self) -> RefMut<'_, T> {
        check_cpu();
        self.0.borrow_mut()
    }
}

/// A global variable with the methods of a `Cell`: `get`, `set`, `replace`, and `take`, which returns the value and
/// leaves zero or false. It lends no pointer to its contents, so it needs no lock.
#[repr(transparent)]
pub struct Global<T>(Cell<T>);

// SAFETY: as for `Lock`.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Global<T> {
        Global(Cell::new(value))
    }
}

impl<T> Global<Option<Rc<T>>> {
    /// Another pointer to the same object.
    pub fn get_clone(&self) -> Option<Rc<T>> {
        // SAFETY: cloning an `Rc` only adds to its count, so nothing can call `set` while this reference lasts.
        unsafe { (*self.as_ptr()).clone() }
    }
}

impl<T> Deref for Global<T> {
    type Target = Cell<T>;

    fn deref(&self) -> &Cell<T> {
        check_cpu();
        &self.0
    }
}

/// A real machine has one CPU, so there is nothing to check. The kernel's unit tests run on the host, which has
/// threads. There, one thread stands for the CPU, and this panics on any other.
fn check_cpu() {
    #[cfg(not(target_os = "none"))]
    crate::pretend::check_cpu();
}
