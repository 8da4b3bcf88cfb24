//! The clock of a seeded run. An instruction of the program takes a nanosecond, and a system call takes a
//! microsecond. When every thread is asleep, it jumps.

use abi::schedule::CALL_STEPS;
use arch::clock::{self, SimulatedTime};
use arch::sync::Global;

use crate::sched::{timer, usage};

/// Sleeps that would end this close together end at once. One by one, their threads could never race.
const SLACK_NANOS: u64 = 3_000_000;

/// See abi/src/schedule.rs.
static STEPS: Global<u64> = Global::new(0);
/// The timer fires now and then even for a thread that is alone, since CPU time limits are checked then.
static NEXT_TICK: Global<u64> = Global::new(0);

pub fn start() {
    STEPS.set(0);
    clock::simulate(SimulatedTime { now: 0, in_programs: 0 });
    note_timer_interrupt();
    usage::start();
}

pub fn steps() -> u64 {
    STEPS.get()
}

pub fn add_instructions(count: u64) {
    clock::simulate(SimulatedTime {
        now: clock::now() + count,
        in_programs: clock::user_time() + count,
    });
    add_steps(count);
}

pub fn add_call() {
    move_to(clock::now() + CALL_STEPS);
    add_steps(CALL_STEPS);
}

/// No program has run in the time between.
fn move_to(now: u64) {
    clock::simulate(SimulatedTime { now, in_programs: clock::user_time() });
}

/// These take no time.
pub fn add_steps(count: u64) {
    STEPS.update(|steps| steps + count);
}

pub fn note_timer_interrupt() {
    NEXT_TICK.set(clock::now().saturating_add(timer::TIME_SLICE_NANOS));
}

pub fn until_timer() -> u64 {
    let time = timer::next_due().unwrap_or(u64::MAX);
    time.min(NEXT_TICK.get()).saturating_sub(clock::now())
}

/// Could the next sleep end while a thread is away for one time slice?
pub fn is_timer_due_soon() -> bool {
    timer::next_due()
        .is_some_and(|time| time.saturating_sub(clock::now()) <= timer::TIME_SLICE_NANOS)
}

/// Returns false if there is none.
pub fn skip_to_next_timer() -> bool {
    let Some(first) = timer::next_due() else { return false };
    let last = timer::last_due_by(first + SLACK_NANOS).unwrap_or(first);
    move_to(last.max(clock::now()));
    note_timer_interrupt();
    true
}
