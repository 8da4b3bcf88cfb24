//! The timer: how the kernel gets the CPU back from a program that never calls it.
//!
//! The hardware is set to ring once, at the next thing that is due: the end of the running
//! thread's turn, of a sleep, or of an alarm.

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

/// In order of time.
static DUE: Lock<BTreeMap<Timer, Box<dyn FnOnce()>>> = Lock::new(BTreeMap::new());
static TIMERS_MADE: Global<u64> = Global::new(0);
static SET_FOR: Global<u64> = Global::new(u64::MAX);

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

/// An idle CPU is not woken for turns, so they have to be started again when it has work.
pub fn start_time_slice() {
    fire_by(clock::after(TIME_SLICE_NANOS));
}

/// The timer rang.
pub fn expire() {
    SET_FOR.set(u64::MAX);
    let now = clock::now();
    while let Some(action) = take_due(now) {
        action();
    }
    if !scheduler::is_idle() {
        start_time_slice();
        // Two of Linux's features need to hear of each tick: limits on CPU time, and restartable sequences.
        let thread = scheduler::current();
        alarm::check_cpu_time(&thread.process);
        if thread.rseq.get().is_some() {
            rseq::abort_sequence(&thread);
        }
    }
}

fn take_due(now: u64) -> Option<Box<dyn FnOnce()>> {
    let mut due = DUE.lock();
    let first = due.first_entry()?;
    if first.key().time > now {
        fire_by(first.key().time);
        return None;
    }
    Some(first.remove())
}

/// If it rings early, `expire` sets it again.
fn fire_by(time: u64) {
    if time < SET_FOR.get() {
        SET_FOR.set(time);
        irq::set_timer(time.saturating_sub(clock::now()));
    }
}
