//! User time and system time. The time-stamp counter is read at every crossing, so the split is
//! measured, where Linux usually samples it at timer ticks.

use super::{Process, scheduler, with_current};
use crate::arch::entry::{ENTERED_AT, LEFT_AT};
use crate::arch::{cpu, sync::Global};
use crate::clock;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    user_ticks: u64,
    system_ticks: u64,
    pub faults: u64,
    /// The thread blocked.
    pub voluntary_switches: u64,
    /// The thread could have gone on, but its turn ended.
    pub involuntary_switches: u64,
    pub peak_pages: u64,
}

/// When the running thread was last charged, and how long it has been in ring 3 since.
static CHARGED_AT: Global<u64> = Global::new(0);
static RING3_TICKS: Global<u64> = Global::new(0);
/// When the CPU last came from ring 3.
static CROSSED_AT: Global<u64> = Global::new(0);
/// For the whole machine.
static ALL_USER_TICKS: Global<u64> = Global::new(0);
static IDLE_TICKS: Global<u64> = Global::new(0);

/// The stub has read the clock at both ends of the thread's stay in ring 3.
pub fn enter_kernel() {
    RING3_TICKS.set(RING3_TICKS.get() + ENTERED_AT.get().saturating_sub(LEFT_AT.get()));
    CROSSED_AT.set(ENTERED_AT.get());
}

/// How long it is since any thread was in ring 3.
pub fn nanos_in_kernel() -> u64 {
    clock::parameters().ticks_to_nanos(cpu::ticks() - CROSSED_AT.get())
}

/// Brings the running thread's figures up to date.
pub fn charge_time() {
    if scheduler::is_idle() {
        return;
    }
    let now = cpu::ticks();
    let (elapsed, in_ring3) = (now - CHARGED_AT.replace(now), RING3_TICKS.take());
    ALL_USER_TICKS.set(ALL_USER_TICKS.get() + in_ring3);
    with_current(|thread| {
        let mut usage = thread.usage.lock();
        usage.user_ticks += in_ring3;
        usage.system_ticks += elapsed.saturating_sub(in_ring3);
    });
}

/// The time since the last charge was nobody's.
pub fn skip_idle_time() {
    let now = cpu::ticks();
    IDLE_TICKS
        .set(IDLE_TICKS.get() + now - CHARGED_AT.replace(now).max(clock::parameters().tsc_at_boot));
}

pub fn machine_user_and_idle_nanos() -> (u64, u64) {
    let clock = clock::parameters();
    (clock.ticks_to_nanos(ALL_USER_TICKS.get()), clock.ticks_to_nanos(IDLE_TICKS.get()))
}

pub fn of_process(process: &Process) -> Usage {
    charge_time();
    let mut total = *process.ended_threads_usage.lock();
    for thread in process.threads.lock().iter() {
        total.add(*thread.usage.lock());
    }
    if let Some(space) = process.space.lock().as_ref() {
        total.peak_pages = total.peak_pages.max(space.lock().table.peak_pages);
    }
    total
}

impl Usage {
    pub fn add(&mut self, other: Usage) {
        self.user_ticks += other.user_ticks;
        self.system_ticks += other.system_ticks;
        self.faults += other.faults;
        self.voluntary_switches += other.voluntary_switches;
        self.involuntary_switches += other.involuntary_switches;
        self.peak_pages = self.peak_pages.max(other.peak_pages);
    }

    pub fn with_peak_of(self, other: Usage) -> Usage {
        Usage { peak_pages: other.peak_pages, ..self }
    }

    pub fn user_nanos(&self) -> u64 {
        clock::parameters().ticks_to_nanos(self.user_ticks)
    }

    pub fn system_nanos(&self) -> u64 {
        clock::parameters().ticks_to_nanos(self.system_ticks)
    }

    pub fn cpu_nanos(&self) -> u64 {
        self.user_nanos() + self.system_nanos()
    }
}
