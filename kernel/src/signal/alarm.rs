//! Interval timers: a signal after so much real time, user time, or CPU time.

use abi::clock::NANOS_PER_SECOND;
use arch::clock;
use linux_raw_sys::general::*;

use super::{SigInfo, send};
use crate::process::limits::{Limit, UNLIMITED};
use crate::process::{self, Process, signal_state::Alarm};
use crate::sched::timer;

/// A timer that repeats faster than this skips beats, or the program would never get to run.
const SHORTEST_GAP: u64 = 250_000;

fn time_on(process: &Process, which: u32) -> u64 {
    match which {
        ITIMER_REAL => clock::now(),
        ITIMER_VIRTUAL => process.usage().user_nanos,
        _ => process.usage().cpu_nanos(),
    }
}

/// The time left, and the interval.
pub fn get(process: &Process, which: u32) -> (u64, u64) {
    let Alarm { due, interval, .. } = process.signals.alarms[which as usize].get();
    let left = if due == 0 { 0 } else { due.saturating_sub(time_on(process, which)).max(1000) };
    (left, interval)
}

/// A delay of 0 turns the timer off.
pub fn set(process: &Process, which: u32, delay: u64, interval: u64) {
    match delay {
        0 => replace(process, which, 0, 0),
        _ => replace(process, which, time_on(process, which).saturating_add(delay), interval),
    }
}

pub(super) fn cancel(process: &Process) {
    replace(process, ITIMER_REAL, 0, 0);
}

fn replace(process: &Process, which: u32, due: u64, interval: u64) {
    let (alarm, pid) = (&process.signals.alarms[which as usize], process.pid);
    if let Some(old) = alarm.get().timer {
        timer::cancel(old);
    }
    let fire = move || process::find(pid).iter().for_each(|it| fire_if_due(it, which, SIGALRM));
    let timer = (which == ITIMER_REAL && due != 0).then(|| timer::add(due, fire));
    alarm.set(Alarm { due, interval, timer });
}

/// CPU time passes only for the running process, so it is enough to look at the end of each time slice.
pub fn check_cpu_time(process: &Process) {
    fire_if_due(process, ITIMER_VIRTUAL, SIGVTALRM);
    fire_if_due(process, ITIMER_PROF, SIGPROF);

    if let Some(limit) =
        process.limits.both(RLIMIT_CPU).filter(|limit| limit.get().soft != UNLIMITED)
    {
        let seconds = time_on(process, ITIMER_PROF) / NANOS_PER_SECOND;
        if seconds >= limit.get().hard {
            send(process, SigInfo::from_kernel(SIGKILL));
        } else if seconds >= limit.get().soft {
            // As on Linux, the warning comes again every second.
            limit.set(Limit { soft: seconds + 1, ..limit.get() });
            send(process, SigInfo::from_kernel(SIGXCPU));
        }
    }
}

fn fire_if_due(process: &Process, which: u32, signal: u32) {
    let Alarm { due, interval, .. } = process.signals.alarms[which as usize].get();
    if due == 0 || due > time_on(process, which) {
        return;
    }
    let next = due.saturating_add(interval).max(time_on(process, which) + SHORTEST_GAP);
    replace(process, which, if interval == 0 { 0 } else { next }, interval);
    send(process, SigInfo::from_kernel(signal));
}
