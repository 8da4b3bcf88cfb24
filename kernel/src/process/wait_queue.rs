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

use super::{Thread, current, scheduler};
use crate::arch::{heap, sync::Lock};
use crate::timer::{self, Event};
use crate::{clock, signal};

/// Sleeps until woken, or until the deadline. It fails, without sleeping, if a signal is waiting or
/// the deadline has passed: so a caller gets one more look at its condition before it gives up.
pub fn sleep(deadline: Option<u64>) -> Result<(), Errno> {
    let thread = current();
    if deadline.is_some_and(|time| time <= clock::now()) {
        return Err(ETIMEDOUT);
    }
    if signal::interrupts(&thread) {
        return Err(ERESTARTSYS);
    }

    let wake_me = Event::WakeThread(thread.tid.get());
    if let Some(time) = deadline {
        timer::add(time, wake_me);
    }
    scheduler::block();
    if let Some(time) = deadline {
        timer::cancel(time, wake_me);
    }
    signal::wait_while_stopped(&thread);
    // A killed thread must not go on to take data that was meant for the living.
    if thread.dying.get().is_some() { Err(ERESTARTSYS) } else { Ok(()) }
}

/// The threads that are waiting for one thing.
#[derive(Default)]
pub struct WaitQueue(Lock<Vec<Rc<Thread>>>);

impl WaitQueue {
    pub const fn new() -> WaitQueue {
        WaitQueue(Lock::new(Vec::new()))
    }

    pub fn wait(&self, deadline: Option<u64>) -> Result<(), Errno> {
        let thread = current();
        self.0.lock().push(thread.clone());
        let result = sleep(deadline);
        self.0.lock().retain(|waiter| !Rc::ptr_eq(waiter, &thread));
        heap::give_back_room(&mut self.0.lock());
        result
    }

    /// For a short wait that a signal must not end. The caller gives up if the thread is dying.
    pub fn wait_through_signals(&self) {
        let thread = current();
        self.0.lock().push(thread.clone());
        scheduler::block();
        self.0.lock().retain(|waiter| !Rc::ptr_eq(waiter, &thread));
    }

    pub fn wake_all(&self) {
        for thread in self.0.lock().drain(..) {
            scheduler::wake(&thread);
        }
    }
}
