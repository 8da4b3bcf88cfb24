//! Interval timers: a signal after so much real time, user time, or CPU time.

use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::{SigInfo, send};
use crate::clock;
use crate::process::limits::UNLIMITED;
use crate::process::{Process, current, usage};
use crate::timer::{self, Event};

/// A timer that repeats faster than this skips beats, or the program would never get to run.
const SHORTEST_GAP: u64 = 250_000;

#[derive(Clone, Copy, Default)]
pub struct Alarm {
    /// On its own clock. 0 if it is off.
    due: u64,
    interval: u64,
}

fn time_on(process: &Process, which: u32) -> u64 {
    match which {
        ITIMER_REAL => clock::now(),
        ITIMER_VIRTUAL => usage::of_process(process).user_nanos(),
        _ => usage::of_process(process).cpu_nanos(),
    }
}

/// The time left, and the interval.
pub fn get(process: &Process, which: u32) -> (u64, u64) {
    let Alarm { due, interval } = process.signals.alarms[which as usize].get();
    let left = if due == 0 { 0 } else { due.saturating_sub(time_on(process, which)).max(1000) };
    (left, interval)
}

/// A delay of 0 turns the timer off.
pub fn set(process: &Process, which: u32, delay: u64, interval: u64) {
    let due = time_on(process, which).saturating_add(delay);
    replace(process, which, if delay == 0 { Alarm::default() } else { Alarm { due, interval } });
}

pub fn cancel(process: &Process) {
    replace(process, ITIMER_REAL, Alarm::default());
}

fn replace(process: &Process, which: u32, new: Alarm) {
    let old = process.signals.alarms[which as usize].replace(new);
    if which == ITIMER_REAL {
        timer::cancel(old.due, Event::Alarm(process.pid));
        if new.due != 0 {
            timer::add(new.due, Event::Alarm(process.pid));
        }
    }
}

pub fn ring(process: &Rc<Process>) {
    ring_if_due(process, ITIMER_REAL, SIGALRM);
}

/// CPU time passes only for the running process, so it is enough to look at each turn's end.
pub fn check_cpu_time() {
    let process = current().process.clone();
    ring_if_due(&process, ITIMER_VIRTUAL, SIGVTALRM);
    ring_if_due(&process, ITIMER_PROF, SIGPROF);

    if let Some(limit) =
        process.limits.both(RLIMIT_CPU).filter(|limit| limit.get().rlim_cur != UNLIMITED)
    {
        let seconds = clock::to_timespec(time_on(&process, ITIMER_PROF)).tv_sec as u64;
        if seconds >= limit.get().rlim_max {
            send(&process, SigInfo::from_kernel(SIGKILL));
        } else if seconds >= limit.get().rlim_cur {
            // As on Linux, the warning comes again every second.
            limit.set(rlimit64 { rlim_cur: seconds + 1, ..limit.get() });
            send(&process, SigInfo::from_kernel(SIGXCPU));
        }
    }
}

fn ring_if_due(process: &Process, which: u32, signal: u32) {
    let Alarm { due, interval } = process.signals.alarms[which as usize].get();
    if due == 0 || due > time_on(process, which) {
        return;
    }
    let next = due.saturating_add(interval).max(time_on(process, which) + SHORTEST_GAP);
    replace(process, which, Alarm { due: if interval == 0 { 0 } else { next }, interval });
    send(process, SigInfo::from_kernel(signal));
}
