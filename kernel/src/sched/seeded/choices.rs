//! When a thread is preempted, and which thread runs next. Either a seed draws both at random (dice.rs), or a list from
//! `ringside race` says where to depart from the usual order.

use abi::channel::ToHost;
use abi::schedule::{Note, SLEEPER, SWITCH_STEPS, Switch, TIME_SLICE};
use abi::trace::INIT;
use alloc::{collections::VecDeque, rc::Rc, vec::Vec};
use arch::sync::{Global, Lock};

use super::{clock, dice::Dice, is_searching, observe, report};
use crate::host;
use crate::process::Thread;
use crate::sched::{Pid, scheduler};

pub enum Schedule {
    Seed(u64),
    Switches(Vec<Switch>),
}

/// If there is a seed.
static DICE: Lock<Option<Dice>> = Lock::new(None);
static SWITCHES: Lock<VecDeque<Switch>> = Lock::new(VecDeque::new());
static LEFT_IN_SLICE: Global<u64> = Global::new(0);
/// The switch whose time has come, until a thread has been chosen.
static WANTED: Global<Option<Switch>> = Global::new(None);
static IS_PREEMPTING: Global<bool> = Global::new(false);

pub fn start(schedule: Schedule) {
    match schedule {
        Schedule::Seed(seed) => *DICE.lock() = Some(Dice::new(seed)),
        Schedule::Switches(switches) => *SWITCHES.lock() = switches.into(),
    }
    WANTED.set(None);
    IS_PREEMPTING.set(false);
    begin_slice();
}

pub fn is_random() -> bool {
    DICE.lock().is_some()
}

fn begin_slice() {
    LEFT_IN_SLICE.set(DICE.lock().as_mut().map_or(TIME_SLICE, Dice::time_slice));
}

/// A time slice runs down only while another thread is ready. A seed's slices are too short to pay for calls.
pub fn spend(instructions: u64, call_steps: u64) {
    if !scheduler::is_anyone_ready() {
        return;
    }
    let steps = if is_random() { instructions } else { instructions + call_steps };
    LEFT_IN_SLICE.update(|left| left.saturating_sub(steps));
    DICE.lock().iter_mut().for_each(|dice| dice.count(instructions));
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
        DICE.lock().iter_mut().for_each(|dice| dice.note_preemption(scheduler::current().tid()));
        begin_slice();
    }
}

/// A thread is about to return to user mode, whether or not there was another to choose.
pub fn finish_switch() {
    IS_PREEMPTING.set(false);
    if let Some(switch) = WANTED.take().filter(|switch| switch.to != SLEEPER) {
        host::send(&ToHost::CannotSwitch(switch), &[]);
    }
}

/// At the end of the run.
pub fn report_unused_switch() {
    if let Some(switch) = SWITCHES.lock().pop_front() {
        host::send(&ToHost::CannotSwitch(switch), &[]);
    }
}

#[cold]
pub fn choose() -> Option<Rc<Thread>> {
    let (mut ready, current) = (scheduler::take_ready(), scheduler::current());
    // A thread that yields is in the queue too, but it is not among the candidates.
    let yielder = ready.iter().rposition(|thread| Rc::ptr_eq(thread, &current));
    let yielder = yielder.and_then(|index| ready.remove(index));
    let index = (!ready.is_empty()).then(|| pick(ready.make_contiguous()));
    let next = index.and_then(|index| ready.remove(index));
    ready.extend(yielder);
    scheduler::put_back(ready);
    next
}

fn pick(candidates: &[Rc<Thread>]) -> usize {
    clock::add_steps(1); // so that no instruction has the same number as the choice
    let at = clock::steps();
    WANTED.set(WANTED.get().or_else(take_due_switch));
    let wanted = match WANTED.get() {
        Some(Switch { to: SLEEPER, .. }) => Some(candidates.len() - 1),
        Some(Switch { to, .. }) => candidates.iter().position(|thread| thread.tid() == to),
        None => DICE.lock().as_mut().map(|dice| dice.pick(candidates)),
    };
    if wanted.is_some() {
        WANTED.set(None);
    }
    let (index, is_preemption) = (wanted.unwrap_or(0), IS_PREEMPTING.take());
    if is_searching() && (is_preemption || candidates.len() > 1) {
        let chosen = candidates[index].tid();
        let others = ids(candidates).into_iter().filter(|id| *id != chosen).collect();
        report(Note::Chose { at, chosen, others, is_preemption });
    }
    clock::add_steps(SWITCH_STEPS - 1);
    begin_slice();
    observe::note_switch();
    index
}

/// Process 1 runs no program, so it is no matter when it runs.
pub fn ids<'a>(threads: impl IntoIterator<Item = &'a Rc<Thread>>) -> Vec<Pid> {
    threads.into_iter().map(|thread| thread.tid()).filter(|id| *id != INIT).collect()
}
