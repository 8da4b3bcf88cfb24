//! Waiting on several files at once: join the queue of each, and sleep until any of them is woken.

use abi::errno::{ERESTARTNOHAND, ETIMEDOUT, Errno};
use alloc::{rc::Rc, vec::Vec};
use arch::{clock, heap};

use super::File;
use super::waits::{self, Wait};
use crate::host;
use crate::sched::{self, scheduler};

/// One look at each file.
pub struct Round {
    /// Once it is known that we won't sleep, there is no need to join more queues.
    will_sleep: bool,
    joined: Vec<(Rc<File>, u32)>,
}

impl Round {
    /// Which of `wanted` would not block now.
    pub fn poll(&mut self, file: Rc<File>, wanted: u32) -> Result<u32, Errno> {
        if let Some(queue) = file.ops.queue().filter(|_| self.will_sleep) {
            heap::make_room(&mut self.joined, 1)?;
            queue.join()?;
            self.joined.push((file.clone(), wanted));
        }
        let ready = file.poll(wanted);
        self.will_sleep &= ready & wanted == 0;
        Ok(ready)
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        self.joined.iter().filter_map(|(file, _)| file.ops.queue()).for_each(|queue| queue.leave());
    }
}

/// Returns what `count_ready` does, once that is not 0 or the deadline has passed.
pub fn wait_until_ready(
    deadline: Option<u64>,
    mut count_ready: impl FnMut(&mut Round) -> Result<u64, Errno>,
) -> Result<u64, Errno> {
    let thread = scheduler::current();
    loop {
        host::heartbeat();
        let will_sleep = deadline.is_none_or(|time| time > clock::now());
        let (mut round, wakeups) = (Round { will_sleep, joined: Vec::new() }, thread.wakeups.get());
        let ready = count_ready(&mut round)?;
        if ready > 0 {
            return Ok(ready);
        }
        // A look at one file may sleep, and meanwhile an earlier one may have become ready.
        if will_sleep && thread.wakeups.get() != wakeups {
            continue;
        }
        let wait = || Some(Wait::any_of(round.joined.iter().cloned()));
        match waits::noting(wait, || sched::sleep(deadline)) {
            Ok(()) => {}
            Err(ETIMEDOUT) if !thread.is_interrupted() => return Ok(0),
            Err(_) => return Err(ERESTARTNOHAND),
        }
    }
}
