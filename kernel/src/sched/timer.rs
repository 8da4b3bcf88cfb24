//! The timer: how the kernel gets the CPU back from a program that never calls it.
//!
//! The hardware is set to fire once, at the next thing that is due: the end of the running thread's time slice, of a
//! sleep, or of an alarm. Whichever it was, trap.rs then lets the next thread run.

use alloc::{boxed::Box, collections::BTreeMap};
use arch::sync::{Global, Lock};
use arch::{clock, irq};

use super::scheduler;
use crate::{linux::rseq, signal::alarm};

/// The longest that a thread runs while another is waiting.
pub const TIME_SLICE_NANOS: u64 = 10_000_000;

/// Something that is due. Two may be due at one time, so each has a number too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    time: u64,
    number: u64,
}

/// A function to call when a timer is due, such as one that wakes a sleeper.
type Action = Box<dyn FnOnce()>;

/// Sorted by time.
static DUE: Lock<BTreeMap<Timer, Action>> = Lock::new(BTreeMap::new());
static TIMERS_MADE: Global<u64> = Global::new(0);
/// When the hardware will fire, or u64::MAX if it is not set.
static SET_FOR: Global<u64> = Global::new(u64::MAX);

/// An idle CPU has no time slices, so the idle thread calls this too, when it has work again.
pub fn start_time_slice() {
    fire_by(clock::after(TIME_SLICE_NANOS));
}

/// Makes sure that the hardware fires no later than `time`. If it fires sooner, `expire` sets it again.
fn fire_by(time: u64) {
    if time < SET_FOR.get() {
        SET_FOR.set(time);
        irq::set_timer(time.saturating_sub(clock::now()));
    }
}

/// The hardware has fired. Does what is due, and sets it again.
pub fn expire() {
    SET_FOR.set(u64::MAX);
    let now = clock::now();
    while let Some(action) = take_due(now) {
        action();
    }
    if !scheduler::is_idle() {
        start_time_slice();
        // Two of Linux's rarer features need each tick: limits on CPU time, and restartable sequences.
        let thread = scheduler::current();
        alarm::check_cpu_time(&thread.process);
        if thread.rseq.get().is_some() {
            rseq::abort_sequence(&thread);
        }
    }
}

/// Removes the earliest timer, if it is due. If it is not, sets the hardware for it.
fn take_due(now: u64) -> Option<Action> {
    let mut due = DUE.lock();
    let first = due.first_entry()?; // returns None if there is no timer
    if first.key().time > now {
        fire_by(first.key().time);
        return None;
    }
    Some(first.remove())
}

pub fn add(time: u64, action: impl FnOnce() + 'static) -> Timer {
    let timer = Timer { time, number: TIMERS_MADE.replace(TIMERS_MADE.get() + 1) };
    DUE.lock().insert(timer, Box::new(action));
    fire_by(time);
    timer
}

pub fn cancel(timer: Timer) {
    DUE.lock().remove(&timer);
}

/// A sleep of over a century is meant to last for ever, and does not count.
pub fn next_due() -> Option<u64> {
    DUE.lock().first_key_value().map(|(timer, _)| timer.time).filter(|time| *time < 1 << 62)
}

pub fn count() -> usize {
    DUE.lock().len()
}

/// The time of the last thing that is due by `time`.
pub fn last_due_by(time: u64) -> Option<u64> {
    DUE.lock().range(..=Timer { time, number: u64::MAX }).next_back().map(|(timer, _)| timer.time)
}
