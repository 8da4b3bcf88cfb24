//! When a thread is preempted, and which thread runs next. Either a seed draws both at random, or a list from
//! `ringside race` says where to depart from the usual order.

use abi::channel::ToHost;
use abi::schedule::{Note, SLEEPER, Switch, TIME_SLICE};
use abi::trace::INIT;
use alloc::{collections::VecDeque, rc::Rc, vec::Vec};
use arch::sync::{Global, Lock};

use super::{clock, is_searching, observe, report};
use crate::host;
use crate::task::{Pid, Task, scheduler};

/// A preemption takes QEMU as long as thousands of instructions do, so a seed's short time slices are rationed.
/// Each instruction adds one to a credit, and each preemption takes this much from it.
const PREEMPTION_COST: u64 = 100_000;
const FIRST_CREDIT: u64 = 2000 * PREEMPTION_COST;
const LONGEST_SLICE: u64 = 4_000_000;
const LONGEST_DELAY: u64 = 2048;

pub enum Schedule {
    Seed(u64),
    Switches(Vec<Switch>),
}

/// The state of the random number generator, if there is a seed.
static DICE: Global<Option<u64>> = Global::new(None);
/// In this run, a short time slice is at most two to this power.
static SCALE: Global<u64> = Global::new(0);
static CREDIT: Global<u64> = Global::new(0);
static LEFT_IN_SLICE: Global<u64> = Global::new(0);
/// Now and then a preempted thread stays away for long, so that one which is far behind can catch up with it.
static PREEMPTIONS_PER_DELAY: Global<u64> = Global::new(1);
static DELAYED: Global<Pid> = Global::new(0);
static LEFT_IN_DELAY: Global<u64> = Global::new(0);

static SWITCHES: Lock<VecDeque<Switch>> = Lock::new(VecDeque::new());
/// The switch whose time has come, until a thread has been chosen.
static WANTED: Global<Option<Switch>> = Global::new(None);
static IS_PREEMPTING: Global<bool> = Global::new(false);

pub fn start(schedule: Schedule) {
    match schedule {
        Schedule::Seed(seed) => {
            DICE.set(Some(seed));
            SCALE.set(3 + roll(8));
            PREEMPTIONS_PER_DELAY.set(4 << (2 * roll(4)));
            CREDIT.set(FIRST_CREDIT);
        }
        Schedule::Switches(switches) => *SWITCHES.lock() = switches.into(),
    }
    WANTED.set(None);
    IS_PREEMPTING.set(false);
    begin_slice();
}

pub fn is_random() -> bool {
    DICE.get().is_some()
}

/// A number below `limit`. The generator is SplitMix64.
fn roll(limit: u64) -> u64 {
    let mut bits = DICE.get().unwrap_or(0).wrapping_add(0x9e37_79b9_7f4a_7c15);
    DICE.set(Some(bits));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31) % limit
}

fn begin_slice() {
    if !is_random() {
        LEFT_IN_SLICE.set(TIME_SLICE);
    } else if CREDIT.get() >= PREEMPTION_COST {
        // Some races need a slice of one instruction, and some of hundreds. So each size is as likely as another.
        LEFT_IN_SLICE.set(LEFT_IN_DELAY.get().max(1 + roll(1 << roll(SCALE.get() + 1))));
    } else {
        LEFT_IN_SLICE.set(1 + roll(LONGEST_SLICE));
    }
}

/// A time slice runs down only while another thread is ready. A seed's slices are too short to pay for calls.
pub fn spend(instructions: u64, call_steps: u64) {
    if !scheduler::is_anyone_ready() {
        return;
    }
    CREDIT.update(|credit| credit + instructions);
    let steps = if is_random() { instructions } else { instructions + call_steps };
    LEFT_IN_SLICE.update(|left| left.saturating_sub(steps));
    LEFT_IN_DELAY.update(|left| left.saturating_sub(steps));
}

pub fn instructions_left() -> u64 {
    let in_slice = if scheduler::is_anyone_ready() { LEFT_IN_SLICE.get() } else { u64::MAX };
    let next_switch = SWITCHES.lock().front().map_or(u64::MAX, |switch| switch.at);
    in_slice.min(next_switch.saturating_sub(clock::steps()))
}

fn take_due_switch() -> Option<Switch> {
    SWITCHES.lock().pop_front_if(|switch| switch.at <= clock::steps())
}

/// The timer has fired, and the running thread is about to yield.
pub fn preempt() {
    WANTED.set(take_due_switch());
    if WANTED.get().is_some_and(|switch| switch.to == SLEEPER) {
        clock::skip_to_next_timer();
    }
    IS_PREEMPTING.set(true);
    if scheduler::is_anyone_ready() {
        CREDIT.update(|credit| credit.saturating_sub(PREEMPTION_COST));
        if is_random() && roll(PREEMPTIONS_PER_DELAY.get()) == 0 {
            DELAYED.set(scheduler::current().id.get());
            LEFT_IN_DELAY.set(roll(LONGEST_DELAY));
        }
        begin_slice();
    }
}

/// A thread is on its way back to its program, whether or not there was another to choose.
pub fn finish_switch() {
    IS_PREEMPTING.set(false);
    if let Some(switch) = WANTED.take().filter(|switch| switch.to != SLEEPER) {
        host::send(&ToHost::CannotSwitch(switch), &[]);
    }
}

#[cold]
pub fn choose() -> Option<Rc<Task>> {
    let (mut ready, current) = (scheduler::take_ready(), scheduler::current());
    // A thread that yields is in the queue too, but it is not among the candidates.
    let yielder = ready.iter().rposition(|task| Rc::ptr_eq(task, &current));
    let yielder = yielder.and_then(|index| ready.remove(index));
    let index = (!ready.is_empty()).then(|| pick(ready.make_contiguous()));
    let next = index.and_then(|index| ready.remove(index));
    ready.extend(yielder);
    scheduler::put_back(ready);
    next
}

fn pick_at_random(candidates: &[Rc<Task>]) -> usize {
    let index = roll(candidates.len() as u64) as usize;
    let is_delayed = LEFT_IN_DELAY.get() > 0 && candidates[index].id.get() == DELAYED.get();
    if is_delayed { (index + 1) % candidates.len() } else { index }
}

fn pick(candidates: &[Rc<Task>]) -> usize {
    clock::add_steps(1); // so that no instruction has the same number as the choice
    let at = clock::steps();
    WANTED.set(WANTED.get().or_else(take_due_switch));
    let wanted = match WANTED.get() {
        Some(Switch { to: SLEEPER, .. }) => Some(candidates.len() - 1),
        Some(Switch { to, .. }) => candidates.iter().position(|task| task.id.get() == to),
        None if is_random() => Some(pick_at_random(candidates)),
        None => None,
    };
    if wanted.is_some() {
        WANTED.set(None);
    }
    let (index, is_preemption) = (wanted.unwrap_or(0), IS_PREEMPTING.take());
    if is_searching() && (is_preemption || candidates.len() > 1) {
        let chosen = candidates[index].id.get();
        let others = ids(candidates).into_iter().filter(|id| *id != chosen).collect();
        report(Note::Chose { at, chosen, others, is_preemption });
    }
    clock::add_steps(1);
    begin_slice();
    observe::note_switch();
    index
}

/// Process 1 runs no program, so it is no matter when it runs.
pub fn ids<'a>(tasks: impl IntoIterator<Item = &'a Rc<Task>>) -> Vec<Pid> {
    tasks.into_iter().map(|task| task.id.get()).filter(|id| *id != INIT).collect()
}
