//! Sleeping. Every blocking call has one shape:
//!
//! ```text
//! while !what_we_need() {
//!     queue.wait(deadline)?;
//! }
//! ```
//!
//! No wake-up can be lost between the test and the sleep, because nothing else runs in between.

use abi::errno::{ERESTARTSYS, ETIMEDOUT, Errno};
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use arch::sync::{Global, Lock};
use arch::{clock, heap};
use core::any::Any;

use super::scheduler::{self, current};
use super::{seeded, timer};
use crate::{host, process::Thread};

/// Sleeps until woken, or until the deadline. It fails, without sleeping, if a signal is waiting or
/// the deadline has passed: so a caller gets one more look at its condition before it gives up.
#[inline(always)]
pub fn sleep(deadline: Option<u64>) -> Result<(), Errno> {
    let thread = current();
    if deadline.is_some_and(|time| time <= clock::now()) {
        return Err(ETIMEDOUT);
    }
    if thread.is_interrupted() {
        return Err(ERESTARTSYS);
    }
    match deadline {
        Some(time) => block_until(time),
        None => scheduler::block(),
    }
    wait_while_stopped(&thread);
    // A killed thread must not go on to take data that was meant for the living.
    if thread.is_dying() { Err(ERESTARTSYS) } else { Ok(()) }
}

fn block_until(time: u64) {
    let thread = current();
    let wake_me = timer::add(time, move || scheduler::wake(&thread));
    scheduler::block();
    timer::cancel(wake_me);
}

#[inline(always)]
pub fn wait_while_stopped(thread: &Thread) {
    while thread.is_stopped() && !thread.must_stop.get() && !thread.is_dying() {
        seeded::bring_back(); // only they can end this wait
        scheduler::block();
    }
}

/// Interrupts are off in the kernel, so a call that can run for seconds sleeps for a moment after each
/// time slice of work. Fails if it should stop for a signal.
#[cold]
pub fn let_others_run() -> Result<(), Errno> {
    static BUSY_SINCE: Global<(u64, u64)> = Global::new((0, 0));
    if seeded::is_on() {
        host::heartbeat(); // the clock has no say in who runs
    } else if clock::kernel_has_run_for(timer::TIME_SLICE_NANOS, &BUSY_SINCE) {
        block_until(clock::now());
    }
    if current().is_interrupted() { Err(ERESTARTSYS) } else { Ok(()) }
}

/// Is told of each wake-up on a queue, and needs no thread to sleep there. It must not sleep itself.
pub trait Watcher: Any {
    /// `events` are poll's bits for what may have become ready.
    fn notify(self: Rc<Self>, events: u32);
}

/// The threads that are waiting for one thing.
#[derive(Default)]
pub struct WaitQueue {
    threads: Lock<Vec<Rc<Thread>>>,
    watchers: Lock<Vec<Weak<dyn Watcher>>>,
}

impl WaitQueue {
    pub const fn new() -> WaitQueue {
        WaitQueue { threads: Lock::new(Vec::new()), watchers: Lock::new(Vec::new()) }
    }

    pub fn wait(&self, deadline: Option<u64>) -> Result<(), Errno> {
        self.threads.lock().push(current());
        let result = sleep(deadline);
        self.leave();
        result
    }

    /// For a short wait that a signal must not end.
    pub fn wait_through_signals(&self) {
        self.threads.lock().push(current());
        scheduler::block();
        self.leave();
    }

    /// Likewise, for an answer from the disk or the host.
    pub fn wait_for_device(&self) {
        seeded::alone(|| self.wait_through_signals());
    }

    /// To wait on several queues, join each, sleep, and then leave each.
    pub fn join(&self) -> Result<(), Errno> {
        let (mut waiters, thread) = (self.threads.lock(), current());
        if !waiters.last().is_some_and(|last| Rc::ptr_eq(last, &thread)) {
            heap::check_room(0)?;
            heap::make_room(&mut waiters, 1)?;
            waiters.push(thread);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn leave(&self) {
        let mut waiters = self.threads.lock();
        if !waiters.is_empty() {
            let thread = current();
            waiters.retain(|waiter| !Rc::ptr_eq(waiter, &thread));
        }
        heap::give_back_room(&mut waiters);
    }

    pub fn wake_all(&self) {
        self.wake(u32::MAX);
    }

    /// Every thread looks again, whatever the `events`.
    pub fn wake(&self, events: u32) {
        if self.is_awaited() {
            self.wake_waiters(events);
        }
    }

    pub fn is_awaited(&self) -> bool {
        !self.threads.lock().is_empty() || self.is_watched()
    }

    #[cold]
    fn wake_waiters(&self, events: u32) {
        self.threads.lock().iter().for_each(scheduler::wake);
        self.threads.lock().clear();
        if self.is_watched() {
            self.tell_watchers(events);
        }
    }

    /// For as long as the watcher lasts.
    pub fn watch(&self, watcher: Weak<dyn Watcher>) -> Result<(), Errno> {
        self.forget_dead_watchers();
        heap::make_room(&mut self.watchers.lock(), 1)?;
        self.watchers.lock().push(watcher);
        Ok(())
    }

    pub fn is_watched(&self) -> bool {
        !self.watchers.lock().is_empty()
    }

    pub fn forget_dead_watchers(&self) {
        self.watchers.lock().retain(|watcher| watcher.strong_count() > 0);
        heap::give_back_room(&mut self.watchers.lock());
    }

    /// A watcher may wake this very queue, so the list is not locked while one runs.
    pub fn tell_watchers(&self, events: u32) {
        self.forget_dead_watchers();
        let count = self.watchers.lock().len();
        for index in (0..count).rev() {
            let watcher = self.watchers.lock().get(index).and_then(Weak::upgrade);
            watcher.into_iter().for_each(|watcher| watcher.notify(events));
        }
    }
}
