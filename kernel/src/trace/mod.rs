//! The record of a traced run, for the host to show. Each note costs one test while tracing is off.

mod batch;

pub use arch::probe::wants;
pub use batch::flush;

use abi::trace::{Event, IDLE, INIT, Level, NoPage, Record, Resolution, Settings};
use arch::{Context, clock, cpu, probe, signal::SigInfo, sync::Global};

/// The system call that a traced thread is in.
#[derive(Clone, Copy)]
pub struct TracedCall {
    pub number: u64,
    pub arguments: [u64; 6],
    pub cpu_nanos_at_start: u64,
}

static SETTINGS: Global<Settings> = Global::new(Settings::OFF);
static ARE_CROSSINGS_OBSERVED: Global<bool> = Global::new(false);
/// The thread that events are about.
static RUNNING: Global<i32> = Global::new(IDLE);
static LAST_NO_PAGE: Global<Option<NoPage>> = Global::new(None);

pub fn start(settings: Settings) {
    SETTINGS.set(settings);
    probe::set_level(settings.level);
}

/// From now on, observe/ hears of every crossing. A trace asks for this, and so do ptrace and `--schedule`.
pub fn observe_crossings() {
    ARE_CROSSINGS_OBSERVED.set(true);
}

pub fn are_crossings_observed() -> bool {
    ARE_CROSSINGS_OBSERVED.get()
}

pub fn settings() -> Settings {
    SETTINGS.get()
}

pub fn set_thread(tid: i32) {
    RUNNING.set(tid);
}

#[cold]
pub fn record(event: Event) {
    let record = Record { time: clock::real_time(), tid: RUNNING.get(), event };
    // Process 1 has no user's side, so all there is to say of it is when it has the CPU.
    if record.tid != INIT || matches!(record.event, Event::Switch { .. } | Event::Schedule(_)) {
        batch::add(&record);
    }
    if settings().doubts_stub {
        flush();
    }
}

pub fn fault_resolved(how: Resolution) {
    if wants(Level::Counts) {
        record(Event::FaultResolved(how));
    }
}

pub fn no_page(why: NoPage) {
    LAST_NO_PAGE.set(Some(why));
    if wants(Level::Counts) {
        record(Event::NoPage(why));
    }
}

pub fn last_no_page() -> Option<NoPage> {
    LAST_NO_PAGE.get()
}

pub fn from_host(signal: Option<u32>) {
    if wants(Level::Full) {
        record(Event::FromHost(signal));
    }
}

pub fn switch(to: i32, preempted: bool, next: &Context) {
    let (old_table, new_table) = (cpu::page_table(), next.page_table_address());
    record(Event::Switch { to, preempted, old_table, new_table });
}

pub fn woke(tid: i32) {
    if wants(Level::Full) {
        record(Event::Woke(tid));
    }
}

pub fn signal(info: &SigInfo, handler: u64) {
    if wants(Level::Counts) {
        record(Event::Signal { info: info.words(), handler });
    }
}

pub fn signal_spent(tid: i32, info: &SigInfo) {
    if wants(Level::Counts) {
        record(Event::SignalSpent { tid, info: info.words() });
    }
}
