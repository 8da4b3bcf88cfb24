//! The time, in nanoseconds, from the CPU's time-stamp counter.

use abi::clock::{Clock, NANOS_PER_SECOND};
use abi::errno::{EINVAL, Errno};
use linux_raw_sys::general::{timespec, timeval};

use crate::arch::{calibrate, cpu, sync::Global};
use crate::timer;

static CLOCK: Global<Clock> = Global::new(Clock { tsc_at_boot: 0, scale: 0, date_at_boot: 0 });

pub fn init(date: u64) {
    let tsc_at_boot = cpu::ticks();
    let rates = calibrate::measure();
    CLOCK.set(Clock { tsc_at_boot, scale: rates.nanos_per_tsc_tick, date_at_boot: date });
    timer::init(rates.apic_ticks_per_nano);
}

pub fn parameters() -> Clock {
    CLOCK.get()
}

/// Since boot.
pub fn now() -> u64 {
    CLOCK.get().nanos_since_boot(cpu::ticks())
}

/// Since 1970.
pub fn date() -> u64 {
    CLOCK.get().date_at_boot + now()
}

/// The time `nanos` from now. One too far off to hold is as good as never.
pub fn after(nanos: u64) -> u64 {
    now().saturating_add(nanos)
}

/// Turns a date into a time since boot.
pub fn at_date(date: u64) -> u64 {
    date.saturating_sub(CLOCK.get().date_at_boot)
}

pub fn to_timespec(nanos: u64) -> timespec {
    timespec {
        tv_sec: (nanos / NANOS_PER_SECOND) as i64,
        tv_nsec: (nanos % NANOS_PER_SECOND) as i64,
    }
}

pub fn to_timeval(nanos: u64) -> timeval {
    let time = to_timespec(nanos);
    timeval { tv_sec: time.tv_sec, tv_usec: time.tv_nsec / 1000 }
}

pub fn from_timespec(time: timespec) -> Result<u64, Errno> {
    if time.tv_sec < 0 || time.tv_nsec as u64 >= NANOS_PER_SECOND {
        return Err(EINVAL);
    }
    Ok((time.tv_sec as u64).saturating_mul(NANOS_PER_SECOND).saturating_add(time.tv_nsec as u64))
}

pub fn from_timeval(time: timeval) -> Result<u64, Errno> {
    from_timespec(timespec { tv_sec: time.tv_sec, tv_nsec: time.tv_usec.saturating_mul(1000) })
}
