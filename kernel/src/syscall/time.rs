//! Clocks, sleeping, alarms, and the CPU time that a process has used.

use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use arch::{clock, uaccess::UserPtr};
use linux_raw_sys::general::*;
use zerocopy::{Immutable, IntoBytes};

use super::SysResult;
use super::timespec::{Timespec, Timeval, time_left};
use crate::process::{self, current};
use crate::sched::sleep;
use crate::sched::usage::{self, Usage};
use crate::signal::{self, alarm};

/// `times` counts in hundredths of a second.
const NANOS_PER_CLOCK_TICK: u64 = 10_000_000;

fn read_clock(id: i32) -> Result<u64, Errno> {
    Ok(match id as u32 {
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE | CLOCK_BOOTTIME => {
            clock::now()
        }
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI => clock::date(),
        _ => read_cpu_clock(id)?,
    })
}

/// A negative id holds the complement of a pid or tid (0 for the caller), and bit 2 says which.
#[cold]
fn read_cpu_clock(id: i32) -> Result<u64, Errno> {
    let (number, is_thread) = match id as u32 {
        CLOCK_PROCESS_CPUTIME_ID => (0, false),
        CLOCK_THREAD_CPUTIME_ID => (0, true),
        _ if id < 0 && id & 3 != 3 => (!(id >> 3), id & 4 != 0),
        _ => return Err(EINVAL),
    };
    if !is_thread {
        return Ok(process::find_or_current(number).map_err(|_| EINVAL)?.usage().cpu_nanos());
    }
    usage::charge_time();
    let thread =
        if number == 0 { current() } else { process::find_thread(number).ok_or(EINVAL)? };
    Ok(thread.usage.lock().cpu_nanos())
}

pub fn sys_clock_gettime(id: i32, time: UserPtr) -> SysResult {
    time.write(&Timespec::of(read_clock(id)?)).map(|()| 0)
}

pub fn sys_clock_getres(id: i32, resolution: UserPtr) -> SysResult {
    read_clock(id)?;
    resolution.write_if_given(&Timespec::of(1)).map(|()| 0)
}

pub fn sys_gettimeofday(time: UserPtr, zone: UserPtr) -> SysResult {
    time.write_if_given(&Timeval::of(clock::date()))?;
    zone.write_if_given(&[0i32; 2]).map(|()| 0)
}

pub fn sys_time(copy: UserPtr) -> SysResult {
    let seconds = clock::date() / NANOS_PER_SECOND;
    copy.write_if_given(&seconds).map(|()| seconds)
}

pub fn sys_nanosleep(time: UserPtr, left: UserPtr) -> SysResult {
    sys_clock_nanosleep(CLOCK_MONOTONIC as i32, 0, time, left)
}

pub fn sys_clock_nanosleep(id: i32, flags: u32, time: UserPtr, left: UserPtr) -> SysResult {
    read_clock(id)?;
    match id as u32 {
        CLOCK_MONOTONIC_RAW
        | CLOCK_MONOTONIC_COARSE
        | CLOCK_REALTIME_COARSE
        | CLOCK_THREAD_CPUTIME_ID => return Err(EOPNOTSUPP),
        // The caller's own time stands still while it sleeps.
        _ if id < 0 && id & 4 != 0 && [0, current().tid()].contains(&!(id >> 3)) => {
            return Err(EINVAL);
        }
        _ => {}
    }
    let (time, is_absolute) = (Timespec::to_nanos(time.read()?)?, flags & TIMER_ABSTIME != 0);
    match id as u32 {
        _ if id < 0 || id as u32 == CLOCK_PROCESS_CPUTIME_ID => {
            let due = if is_absolute { time } else { read_clock(id)?.saturating_add(time) };
            sleep_on_cpu_clock(id, due, if is_absolute { UserPtr(0) } else { left })
        }
        _ if !is_absolute => sleep_and_count_down(clock::after(time), left),
        CLOCK_REALTIME | CLOCK_TAI => sleep_until(clock::at_date(time)),
        _ => sleep_until(time),
    }
}

fn sleep_until(deadline: u64) -> SysResult {
    loop {
        match sleep(Some(deadline)) {
            Ok(()) => {}
            Err(ETIMEDOUT) => return Ok(0),
            Err(_) => return Err(ERESTARTNOHAND),
        }
    }
}

fn sleep_and_count_down(deadline: u64, left: UserPtr) -> SysResult {
    if sleep_until(deadline).is_ok() {
        return Ok(0);
    }
    left.write_if_given(&Timespec::of(time_left(deadline)))?;
    signal::restart_with(move || sleep_and_count_down(deadline, left))
}

/// With one CPU, such a clock can't run faster than real time.
fn sleep_on_cpu_clock(id: i32, due: u64, left: UserPtr) -> SysResult {
    while let nanos @ 1.. = due.saturating_sub(read_clock(id)?) {
        if sleep_until(clock::after(nanos.max(1_000_000))).is_err() {
            left.write_if_given(&Timespec::of(due.saturating_sub(read_clock(id)?)))?;
            return signal::restart_with(move || sleep_on_cpu_clock(id, due, left));
        }
    }
    Ok(0)
}

pub fn sys_alarm(seconds: u32) -> SysResult {
    let process = &current().process;
    let (left, _) = alarm::get(process, ITIMER_REAL);
    alarm::set(process, ITIMER_REAL, seconds as u64 * NANOS_PER_SECOND, 0);
    // To the nearest second, but 0 has to mean that none was set.
    Ok((left.saturating_add(NANOS_PER_SECOND / 2) / NANOS_PER_SECOND).max((left > 0) as u64))
}

pub fn sys_getitimer(which: u32, value: UserPtr) -> SysResult {
    value.write(&interval_timer(which)?).map(|()| 0)
}

pub fn sys_setitimer(which: u32, new: UserPtr, old: UserPtr) -> SysResult {
    let [interval, delay]: [Timeval; 2] = new.read_if_given()?.unwrap_or_default();
    let (delay, interval) = (delay.to_nanos()?, interval.to_nanos()?);
    let before = interval_timer(which)?;
    alarm::set(&current().process, which, delay, interval);
    old.write_if_given(&before).map(|()| 0)
}

/// `struct itimerval`.
fn interval_timer(which: u32) -> Result<[Timeval; 2], Errno> {
    if which > ITIMER_PROF {
        return Err(EINVAL);
    }
    let (left, interval) = alarm::get(&current().process, which);
    Ok([Timeval::of(interval), Timeval::of(left)])
}

pub fn sys_getrusage(who: i32, result: UserPtr) -> SysResult {
    let thread = current();
    let own = thread.process.usage();
    let usage = match who {
        RUSAGE_CHILDREN => *thread.process.children_usage.lock(),
        _ if who as u32 == RUSAGE_SELF => own,
        _ if who as u32 == RUSAGE_THREAD => {
            Usage { peak_pages: own.peak_pages, ..*thread.usage.lock() }
        }
        _ => return Err(EINVAL),
    };
    result.write(&Rusage::of(usage)).map(|()| 0)
}

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
pub struct Rusage {
    user_time: Timeval,
    system_time: Timeval,
    peak_kib: u64,
    unused: [u64; 3],
    faults: u64,
    not_counted: [u64; 7],
    voluntary_switches: u64,
    involuntary_switches: u64,
}

impl Rusage {
    pub fn of(usage: Usage) -> Rusage {
        Rusage {
            user_time: Timeval::of(usage.user_nanos),
            system_time: Timeval::of(usage.system_nanos),
            peak_kib: usage.peak_pages * 4,
            faults: usage.faults,
            voluntary_switches: usage.voluntary_switches,
            involuntary_switches: usage.involuntary_switches,
            ..Rusage::default()
        }
    }
}

pub fn sys_times(result: UserPtr) -> SysResult {
    let process = &current().process;
    let (own, children) = (process.usage(), *process.children_usage.lock());
    let nanos = [own.user_nanos, own.system_nanos, children.user_nanos, children.system_nanos];
    result.write_if_given(&nanos.map(|nanos| nanos / NANOS_PER_CLOCK_TICK))?;
    Ok(clock::now() / NANOS_PER_CLOCK_TICK)
}
