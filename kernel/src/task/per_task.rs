//! Lets a layer above keep something for each task, without a field in `Task` for it.

use alloc::vec::Vec;
use arch::sync::{Global, Lock};

use super::{Task, scheduler};

/// A small number that no other task has. Unlike an id, it can index an array.
pub(super) struct Slot(pub(super) usize);

static FREE_SLOTS: Lock<Vec<usize>> = Lock::new(Vec::new());
static SLOTS_MADE: Global<usize> = Global::new(0);

impl Slot {
    pub(super) fn take() -> Slot {
        Slot(FREE_SLOTS.lock().pop().unwrap_or_else(|| SLOTS_MADE.replace(SLOTS_MADE.get() + 1)))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        FREE_SLOTS.lock().push(self.0);
    }
}

/// Take a task's value out before the task ends, since its slot will be used again.
pub struct PerTask<T>(Lock<Vec<Option<T>>>);

impl<T: Clone> PerTask<T> {
    pub const fn new() -> PerTask<T> {
        PerTask(Lock::new(Vec::new()))
    }

    pub fn get(&self, task: &Task) -> Option<T> {
        self.0.lock().get(task.slot.0)?.clone()
    }

    /// For a quick look at the current task's value, which must not sleep.
    pub fn with_current<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(self.0.lock()[scheduler::current_slot()].as_ref().expect("it has none"))
    }

    pub fn take(&self, task: &Task) -> Option<T> {
        self.0.lock().get_mut(task.slot.0)?.take()
    }

    pub fn set(&self, task: &Task, value: T) {
        let mut values = self.0.lock();
        if values.len() <= task.slot.0 {
            values.resize(task.slot.0 + 1, None);
        }
        values[task.slot.0] = Some(value);
    }
}
