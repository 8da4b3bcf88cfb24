//! The time, in nanoseconds, from a counter in the CPU.

use abi::clock::{Clock, NANOS_PER_SECOND};
use core::ptr::NonNull;
use volatile::VolatilePtr;

use crate::{cpu, frames::Frame, sync::Global};

static CLOCK: Global<Clock> = Global::new(Clock { ticks_at_boot: 0, scale: 0, date_at_boot: 0 });
/// The counter, when a stub last saved a program's registers and when one last restored them. So user
/// time is measured, where Linux usually samples it at timer ticks. 32 bits are far more than a time slice.
#[cfg_attr(target_os = "none", unsafe(link_section = ".entry.data"))]
pub(crate) static ENTERED_AT: Global<u32> = Global::new(0);
#[cfg_attr(target_os = "none", unsafe(link_section = ".entry.data"))]
pub(crate) static LEFT_AT: Global<u32> = Global::new(0);
static USER_TICKS: Global<u64> = Global::new(0);
/// Under `--schedule`, the time is not the counter's but whatever the kernel last said.
static SIMULATED: Global<Option<SimulatedTime>> = Global::new(None);
/// A simulated clock always starts on 1 January 2030, since a program may seed its random numbers with the date.
const SIMULATED_DATE: u64 = 1_893_456_000 * NANOS_PER_SECOND;

#[derive(Clone, Copy)]
pub struct SimulatedTime {
    pub now: u64,
    pub in_programs: u64,
}

pub(crate) fn init(clock: Clock) {
    CLOCK.set(clock);
}

pub fn simulate(time: SimulatedTime) {
    SIMULATED.set(Some(time));
}

/// Since boot.
pub fn now() -> u64 {
    SIMULATED.get().map_or_else(real_time, |time| time.now)
}

/// Since boot, and never simulated.
pub fn real_time() -> u64 {
    CLOCK.get().nanos_since_boot(cpu::ticks())
}

/// Since 1970.
pub fn date() -> u64 {
    date_at_boot() + now()
}

/// Since 1970, and never simulated. A file may outlive the run, so its times come from here.
pub fn real_date() -> u64 {
    CLOCK.get().date_at_boot + real_time()
}

pub fn date_at_boot() -> u64 {
    SIMULATED.get().map_or(CLOCK.get().date_at_boot, |_| SIMULATED_DATE)
}

/// The time `nanos` from now. One too far off to hold is as good as never.
pub fn after(nanos: u64) -> u64 {
    now().saturating_add(nanos)
}

/// Turns a date into a time since boot.
pub fn at_date(date: u64) -> u64 {
    date.saturating_sub(date_at_boot())
}

/// Adds the time since the last return to user mode, which the entry stub has just measured.
pub(crate) fn count_user_time() {
    USER_TICKS.update(|ticks| ticks + ENTERED_AT.get().wrapping_sub(LEFT_AT.get()) as u64);
}

/// How much of the time since boot was spent in programs. It stands still while the kernel runs.
pub fn user_time() -> u64 {
    SIMULATED.get().map_or(CLOCK.get().ticks_to_nanos(USER_TICKS.get()), |time| time.in_programs)
}

/// Has no program had the CPU for `nanos`, as far as earlier calls with this `mark` can tell? If so, the
/// count starts again.
pub fn kernel_has_run_for(nanos: u64, mark: &Global<(u64, u64)>) -> bool {
    let (since, user_ticks) = mark.get();
    let is_same_stay = user_ticks == USER_TICKS.get();
    if is_same_stay && real_time() < since + nanos {
        return false;
    }
    mark.set((real_time(), USER_TICKS.get()));
    is_same_stay
}

/// A page from which the vDSO can do the same sum as `now`.
pub fn page_for_vdso() -> Frame {
    let frame = Frame::zeroed().expect("too little memory to boot");
    let page = NonNull::new(frame.span(0, size_of::<Clock>()).cast::<Clock>()).expect("not at 0");
    // SAFETY: the frame is new, and aligned. Volatile, because the compiler can't see who reads it.
    unsafe { VolatilePtr::new(page) }.write(CLOCK.get());
    frame
}
