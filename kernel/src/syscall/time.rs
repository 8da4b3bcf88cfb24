//! Clocks, sleeping, alarms, and the CPU time that a process has used.

use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::arch::{plain::Plain, uaccess::UserPtr};
use crate::process::usage::{self, Usage};
use crate::process::{self, current, sleep};
use crate::{clock, signal, signal::alarm};

/// `times` counts in hundredths of a second.
const NANOS_PER_CLOCK_TICK: u64 = 10_000_000;

#[inline(never)]
fn read_clock(id: i32) -> Result<u64, Errno> {
    match id as u32 {
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE | CLOCK_BOOTTIME => {
            Ok(clock::now())
        }
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI => Ok(clock::date()),
        _ => read_cpu_clock(id),
    }
}

/// A negative id holds the complement of a pid or tid (0 for the caller), and bit 2 says which.
fn read_cpu_clock(id: i32) -> Result<u64, Errno> {
    let (number, is_thread) = match id as u32 {
        CLOCK_PROCESS_CPUTIME_ID => (0, false),
        CLOCK_THREAD_CPUTIME_ID => (0, true),
        _ if id < 0 && id & 3 != 3 => (!(id >> 3), id & 4 != 0),
        _ => return Err(EINVAL),
    };
    if !is_thread {
        return Ok(
            usage::of_process(&*process::find_or_current(number).map_err(|_| EINVAL)?).cpu_nanos()
        );
    }
    usage::charge_time();
    let thread =
        if number == 0 { current() } else { process::find_thread(number).ok_or(EINVAL)? };
    Ok(thread.usage.lock().cpu_nanos())
}

pub fn sys_clock_gettime(id: i32, time: UserPtr) -> SysResult {
    let nanos = if id as u32 == CLOCK_MONOTONIC { clock::now() } else { read_clock(id)? };
    time.write(&clock::to_timespec(nanos)).map(|()| 0)
}

pub fn sys_clock_getres(id: i32, resolution: UserPtr) -> SysResult {
    read_clock(id)?;
    resolution.write_if_given(&clock::to_timespec(1)).map(|()| 0)
}

pub fn sys_gettimeofday(time: UserPtr, zone: UserPtr) -> SysResult {
    time.write_if_given(&clock::to_timeval(clock::date()))?;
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
    if !matches!(id as u32, CLOCK_MONOTONIC | CLOCK_BOOTTIME | CLOCK_REALTIME | CLOCK_TAI) {
        return Err(EOPNOTSUPP);
    }
    let (time, is_absolute) = (clock::from_timespec(time.read()?)?, flags & TIMER_ABSTIME != 0);
    match id as u32 {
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
    left.write_if_given(&clock::to_timespec(deadline.saturating_sub(clock::now())))?;
    signal::restart_with(move || sleep_and_count_down(deadline, left))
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
    let new = new.read_if_given()?.unwrap_or_else(itimerval::zeroed);
    let (delay, interval) =
        (clock::from_timeval(new.it_value)?, clock::from_timeval(new.it_interval)?);
    let before = interval_timer(which)?;
    alarm::set(&current().process, which, delay, interval);
    old.write_if_given(&before).map(|()| 0)
}

fn interval_timer(which: u32) -> Result<itimerval, Errno> {
    if which > ITIMER_PROF {
        return Err(EINVAL);
    }
    let (left, interval) = alarm::get(&current().process, which);
    Ok(itimerval { it_value: clock::to_timeval(left), it_interval: clock::to_timeval(interval) })
}

pub fn sys_getrusage(who: i32, result: UserPtr) -> SysResult {
    let thread = current();
    let own = usage::of_process(&thread.process);
    let usage = match who {
        RUSAGE_CHILDREN => *thread.process.children_usage.lock(),
        _ if who as u32 == RUSAGE_SELF => own,
        _ if who as u32 == RUSAGE_THREAD => thread.usage.lock().with_peak_of(own),
        _ => return Err(EINVAL),
    };
    result.write(&to_rusage(usage)).map(|()| 0)
}

pub fn to_rusage(usage: Usage) -> rusage {
    let time = |nanos: u64| {
        let timeval { tv_sec, tv_usec } = clock::to_timeval(nanos);
        __kernel_old_timeval { tv_sec, tv_usec }
    };
    rusage {
        ru_utime: time(usage.user_nanos()),
        ru_stime: time(usage.system_nanos()),
        ru_maxrss: usage.peak_pages as i64 * 4, // in KiB
        ru_minflt: usage.faults as i64,
        ru_nvcsw: usage.voluntary_switches as i64,
        ru_nivcsw: usage.involuntary_switches as i64,
        ..rusage::zeroed()
    }
}

pub fn sys_times(result: UserPtr) -> SysResult {
    let process = &current().process;
    let (own, children) = (usage::of_process(process), *process.children_usage.lock());
    let nanos =
        [own.user_nanos(), own.system_nanos(), children.user_nanos(), children.system_nanos()];
    result.write_if_given(&nanos.map(|nanos| nanos / NANOS_PER_CLOCK_TICK))?;
    Ok(clock::now() / NANOS_PER_CLOCK_TICK)
}
