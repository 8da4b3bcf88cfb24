//! For `ringside race`: runs the program one instruction at a time, and reports each. From those, the host works
//! out which touch memory that threads share. It is slow, so the host asks for it in few of its runs.

use abi::schedule::{Instruction, Note, REPEATS_IN_A_SPIN, SLEEPER};
use alloc::boxed::Box;
use arch::sync::{Global, Lock};
use arch::{UserContext, cpu, icount};
use core::ops::Range;

use super::{choices, clock, report};
use crate::sched::{scheduler, timer};

/// The most that are reported: in a run, between two switches, and the same for a thread that has no competitor.
const MOST_IN_ALL: u32 = 60_000;
const MOST_IN_A_ROW: u32 = 12_000;
const MOST_ALONE: u32 = 1000;
const STACK_BYTES: usize = 256;

static OBSERVED: Lock<Range<u64>> = Lock::new(0..0);
static LEFT_IN_ALL: Global<u32> = Global::new(0);
static LEFT_IN_A_ROW: Global<u32> = Global::new(0);
static HAS_COMPETITORS: Global<bool> = Global::new(false);
/// The program may enter the kernel several times before one instruction gets to run.
static LAST_REPORTED: Global<u64> = Global::new(0);
/// A hash table of recent states, and how many in a row were found there.
static STATES: Lock<[u64; 1024]> = Lock::new([0; _]);
static REPEATS: Global<u32> = Global::new(0);

pub fn set_range(observed: Range<u64>) {
    *OBSERVED.lock() = observed;
}

/// How a program starts up, before it has a second thread, is of no interest.
pub fn start() {
    if !OBSERVED.lock().is_empty() {
        STATES.lock().fill(0);
    }
    LEFT_IN_ALL.set(MOST_IN_ALL);
    LEFT_IN_A_ROW.set(0);
    LAST_REPORTED.set(0);
    HAS_COMPETITORS.set(false);
}

pub fn note_switch() {
    LEFT_IN_A_ROW.set(MOST_IN_A_ROW);
    REPEATS.set(0);
}

/// Only an entry into the kernel can change who is ready to run.
pub fn note_competitors() {
    if clock::steps() >= OBSERVED.lock().end {
        return;
    }
    let ready = scheduler::take_ready();
    let mut competitors = choices::ids(&ready);
    scheduler::put_back(ready);
    competitors.extend(clock::is_timer_due_soon().then_some(SLEEPER));
    if competitors.is_empty() {
        LEFT_IN_A_ROW.update(|left| left.min(MOST_ALONE));
    } else if !HAS_COMPETITORS.get() {
        LEFT_IN_A_ROW.set(MOST_IN_A_ROW);
    }
    HAS_COMPETITORS.set(!competitors.is_empty());
    report(Note::Competitors { competitors, timers: timer::count() });
}

/// Reports the instruction that is about to run, if it is wanted. Returns how many may run before the next call.
pub fn next_instruction(user: &UserContext) -> u64 {
    let (observed, at) = (OBSERVED.lock().clone(), clock::steps());
    if at < observed.start {
        return observed.start - at;
    }
    if at >= observed.end || LEFT_IN_A_ROW.get() == 0 {
        return u64::MAX;
    }
    let mut code = [0; 15];
    // If the code's page is not present, there will be a page fault and then another call.
    if at != LAST_REPORTED.get() && icount::peek(user.pc(), &mut code) {
        LAST_REPORTED.set(at);
        let (registers, state) = (user.describe_return().registers, hash_of_state(user));
        let page_table = cpu::page_table();
        report(Note::Instruction(Box::new(Instruction { at, page_table, registers, code, state })));
        count_instruction(state);
    }
    1
}

fn count_instruction(state: u64) {
    let is_a_repeat =
        core::mem::replace(&mut STATES.lock()[(state >> 54) as usize], state) == state;
    REPEATS.set(if is_a_repeat { REPEATS.get() + 1 } else { 0 });
    LEFT_IN_A_ROW.update(|left| left - 1);
    LEFT_IN_ALL.update(|left| left - 1);
    if REPEATS.get() == REPEATS_IN_A_SPIN {
        LEFT_IN_A_ROW.set(0);
        report(Note::Spins);
    } else if LEFT_IN_ALL.get() == 0 || (LEFT_IN_A_ROW.get() == 0 && HAS_COMPETITORS.get()) {
        report(Note::LeftOut);
    }
    if LEFT_IN_ALL.get() == 0 {
        *OBSERVED.lock() = 0..0;
    }
}

/// Unoptimised code keeps a loop's counter on the stack, and may never have it in a register.
fn hash_of_state(user: &UserContext) -> u64 {
    let mut stack = [0; STACK_BYTES];
    icount::peek(user.sp().wrapping_sub(STACK_BYTES as u64 / 2), &mut stack);
    let stack_words = stack.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    icount::registers(user).into_iter().chain(stack_words).fold(0, mix)
}
