//! The timer: how the kernel gets the CPU back from a program that never calls it.
//!
//! The hardware is set to ring once, at the next thing that is due: the end of the running
//! thread's turn, of a sleep, or of an alarm.

use alloc::collections::BTreeSet;

use crate::arch::{apic, sync::Global, sync::Lock};
use crate::process::{self, Pid, scheduler};
use crate::{clock, signal::alarm, trace};

/// The longest that a thread runs while another is waiting.
pub const TURN_NANOS: u64 = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    WakeThread(Pid),
    Alarm(Pid),
}

/// In order of time.
static DUE: Lock<BTreeSet<(u64, Event)>> = Lock::new(BTreeSet::new());
static RINGS_AT: Global<u64> = Global::new(u64::MAX);
static TICKS_PER_NANO: Global<u64> = Global::new(0);

pub fn init(ticks_per_nano: u64) {
    TICKS_PER_NANO.set(ticks_per_nano);
    start_turns();
}

pub fn add(time: u64, event: Event) {
    DUE.lock().insert((time, event));
    ring_by(time);
}

pub fn cancel(time: u64, event: Event) {
    DUE.lock().remove(&(time, event));
}

/// An idle CPU is not woken for turns, so they have to be started again when it has work.
pub fn start_turns() {
    ring_by(clock::after(TURN_NANOS));
}

/// The timer rang.
pub fn expire() {
    RINGS_AT.set(u64::MAX);
    run_due_events();
    if !scheduler::is_idle() {
        alarm::check_cpu_time();
        trace::flush();
        start_turns();
    }
}

pub fn run_due_events() {
    let now = clock::now();
    while let Some((time, event)) = first() {
        if time > now {
            ring_by(time);
            break;
        }
        cancel(time, event);
        match event {
            Event::WakeThread(tid) => process::find_thread(tid).iter().for_each(scheduler::wake),
            Event::Alarm(pid) => process::find(pid).iter().for_each(alarm::ring),
        }
    }
}

fn first() -> Option<(u64, Event)> {
    DUE.lock().first().copied()
}

fn ring_by(time: u64) {
    if time < RINGS_AT.get() {
        RINGS_AT.set(time);
        let ticks =
            (time.saturating_sub(clock::now()) as u128 * TICKS_PER_NANO.get() as u128) >> 32;
        // A wait too long for the counter rings early, and `expire` sets it again.
        apic::start_timer((ticks + 1).min(u32::MAX as u128) as u32);
    }
}
