//! User time and system time, and what else a thread has used.

use arch::{clock, sync::Global};

use super::scheduler;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub user_nanos: u64,
    pub system_nanos: u64,
    pub faults: u64,
    /// The thread blocked.
    pub voluntary_switches: u64,
    /// The thread could have gone on, but it was preempted.
    pub involuntary_switches: u64,
    pub peak_pages: u64,
}

/// The time, and the machine's user time, when the running thread was last charged.
static CHARGED_AT: Global<(u64, u64)> = Global::new((0, 0));

pub(super) fn start() {
    CHARGED_AT.set((clock::now(), 0));
}

/// Brings the running thread's figures up to date.
#[inline(always)]
pub fn charge_time() {
    let (now, user_time) = (clock::now(), clock::user_time());
    let (then, user_time_then) = CHARGED_AT.replace((now, user_time));
    let in_program = user_time - user_time_then;
    let thread = scheduler::current();
    let mut usage = thread.usage.lock();
    usage.user_nanos += in_program;
    usage.system_nanos += (now - then).saturating_sub(in_program);
}

pub fn idle_nanos() -> u64 {
    scheduler::idle_thread().usage.lock().system_nanos
}

impl Usage {
    pub fn add(&mut self, other: Usage) {
        self.user_nanos += other.user_nanos;
        self.system_nanos += other.system_nanos;
        self.faults += other.faults;
        self.voluntary_switches += other.voluntary_switches;
        self.involuntary_switches += other.involuntary_switches;
        self.peak_pages = self.peak_pages.max(other.peak_pages);
    }

    pub fn cpu_nanos(&self) -> u64 {
        self.user_nanos + self.system_nanos
    }
}
