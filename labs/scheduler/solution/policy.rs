//! Each thread has a clock of its own, which runs while it does, and faster the nicer it is. Whoever is
//! furthest behind runs next.

use alloc::{collections::VecDeque, rc::Rc};
use arch::{clock, sync::Global};
use core::cell::Cell;

use crate::process::Thread;

const MILLISECOND: u64 = 1_000_000;
/// The running thread may get this far ahead, so that time slices are not too short.
const LEAD: u64 = 2 * MILLISECOND;
/// A sleeper may be this far behind, and no further.
const CREDIT: u64 = 4 * MILLISECOND;
const LONGEST_WAIT: u64 = 70 * MILLISECOND;

#[derive(Default)]
pub struct Account {
    clock: Cell<u64>,
    /// The CPU time that is already on it.
    charged: Cell<u64>,
    waiting_since: Cell<u64>,
}

/// No thread that could run has been behind this.
static FLOOR: Global<u64> = Global::new(CREDIT);

/// How far the thread's clock moves in so much CPU time.
fn on_its_clock(thread: &Thread, nanos: u64) -> u64 {
    let pace = (-20..thread.nice.get()).fold(756, |pace: u64, _| pace * 5 / 4);
    nanos * pace / 65536
}

/// Brings its clock up to date, and returns that.
fn charge(thread: &Thread) -> u64 {
    let total = thread.usage.lock().cpu_nanos();
    let used = total - thread.account.charged.replace(total);
    thread.account.clock.update(|clock| clock + on_its_clock(thread, used));
    thread.account.clock.get()
}

pub fn inherit(child: &Thread, parent: &Thread) {
    child.account.clock.set(charge(parent));
}

pub fn admit(ready: &mut VecDeque<Rc<Thread>>, thread: Rc<Thread>) {
    thread.account.clock.set(charge(&thread).max(FLOOR.get() - CREDIT));
    thread.account.waiting_since.set(clock::now());
    ready.push_back(thread);
}

fn is_starving(thread: &Thread) -> bool {
    clock::now() - thread.account.waiting_since.get() > LONGEST_WAIT
}

pub fn is_time_slice_over(ready: &VecDeque<Rc<Thread>>, running: &Thread) -> bool {
    let own = charge(running);
    let least = ready.iter().map(|thread| thread.account.clock.get()).fold(own, u64::min);
    FLOOR.set(FLOOR.get().max(least));
    least + on_its_clock(running, LEAD) < own || ready.iter().any(|thread| is_starving(thread))
}

/// Never the one that is `leaving`, which is in the queue only if another is too.
pub fn choose(ready: &mut VecDeque<Rc<Thread>>, leaving: &Rc<Thread>) -> Option<Rc<Thread>> {
    charge(leaving);
    leaving.account.waiting_since.set(clock::now());
    let others = (0..ready.len()).filter(|index| !Rc::ptr_eq(&ready[*index], leaving));
    let rank = |index: &usize| (!is_starving(&ready[*index]), ready[*index].account.clock.get());
    ready.remove(others.min_by_key(rank)?)
}
