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
use alloc::{rc::Rc, vec::Vec};
use arch::sync::{Global, Lock};
use arch::{clock, heap};

use super::scheduler::{self, current};
use super::{Task, timer};

/// Sleeps until woken, or until the deadline. It fails, without sleeping, if a signal is waiting or
/// the deadline has passed: so a caller gets one more look at its condition before it gives up.
pub fn sleep(deadline: Option<u64>) -> Result<(), Errno> {
    let task = current();
    if deadline.is_some_and(|time| time <= clock::now()) {
        return Err(ETIMEDOUT);
    }
    if task.is_interrupted() {
        return Err(ERESTARTSYS);
    }
    match deadline {
        Some(time) => block_until(time),
        None => scheduler::block(),
    }
    wait_while_stopped(&task);
    // A killed thread must not go on to take data that was meant for the living.
    if task.is_dying() { Err(ERESTARTSYS) } else { Ok(()) }
}

fn block_until(time: u64) {
    let task = current();
    let wake_me = timer::add(time, move || scheduler::wake(&task));
    scheduler::block();
    timer::cancel(wake_me);
}

pub fn wait_while_stopped(task: &Task) {
    while task.is_stopped.get() && !task.is_dying() {
        scheduler::block();
    }
}

/// Interrupts are off in the kernel, so a call that can run for seconds sleeps for a moment after each
/// turn's worth of work. Fails if it should stop for a signal.
#[cold]
pub fn let_others_run() -> Result<(), Errno> {
    static BUSY_SINCE: Global<(u64, u64)> = Global::new((0, 0));
    if clock::kernel_has_run_for(timer::TURN_NANOS, &BUSY_SINCE) {
        block_until(clock::now());
    }
    if current().is_interrupted() { Err(ERESTARTSYS) } else { Ok(()) }
}

/// The tasks that are waiting for one thing.
#[derive(Default)]
pub struct WaitQueue(Lock<Vec<Rc<Task>>>);

impl WaitQueue {
    pub const fn new() -> WaitQueue {
        WaitQueue(Lock::new(Vec::new()))
    }

    pub fn wait(&self, deadline: Option<u64>) -> Result<(), Errno> {
        self.0.lock().push(current());
        let result = sleep(deadline);
        self.leave();
        result
    }

    /// For a short wait that a signal must not end.
    pub fn wait_through_signals(&self) {
        self.0.lock().push(current());
        scheduler::block();
        self.leave();
    }

    /// To wait on several queues, join each, sleep, and then leave each.
    pub fn join(&self) -> Result<(), Errno> {
        let (mut waiters, task) = (self.0.lock(), current());
        if !waiters.last().is_some_and(|last| Rc::ptr_eq(last, &task)) {
            heap::check_room(0)?;
            heap::make_room(&mut waiters, 1)?;
            waiters.push(task);
        }
        Ok(())
    }

    pub fn leave(&self) {
        let mut waiters = self.0.lock();
        if !waiters.is_empty() {
            let task = current();
            waiters.retain(|waiter| !Rc::ptr_eq(waiter, &task));
        }
        heap::give_back_room(&mut waiters);
    }

    pub fn wake_all(&self) {
        if !self.0.lock().is_empty() {
            self.wake_waiters();
        }
    }

    #[cold]
    fn wake_waiters(&self) {
        let mut waiters = self.0.lock();
        waiters.iter().for_each(scheduler::wake);
        waiters.clear();
    }
}
