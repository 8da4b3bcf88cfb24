//! Round robin. A thread runs until it blocks or its time slice is over; then the one that has
//! waited longest runs.

use abi::trace::{IDLE, Level};
use alloc::{collections::VecDeque, rc::Rc};
use arch::Context;
use arch::sync::{Global, Lock};

use super::{seeded, timer, usage};
use crate::{process::Thread, trace};

static CURRENT: Global<Option<Rc<Thread>>> = Global::new(None);
/// The threads that could run, and are waiting for the CPU.
static READY: Lock<VecDeque<Rc<Thread>>> = Lock::new(VecDeque::new());
/// Runs when no other thread can. It is never in `READY`.
static IDLE_THREAD: Lock<Option<Rc<Thread>>> = Lock::new(None);
/// Must anything be done before the next return to user mode? See `finish_work` in trap.rs.
static HAS_WORK: Global<bool> = Global::new(false);

/// The thread on whose behalf the kernel is running.
pub fn current() -> Rc<Thread> {
    CURRENT.get_clone().expect("no thread is running yet")
}

pub fn request_work() {
    HAS_WORK.set(true);
}

pub fn has_work() -> bool {
    HAS_WORK.get()
}

/// `has_work`, which it also clears.
pub fn take_work() -> bool {
    HAS_WORK.take()
}

/// Lets the other threads run first.
pub fn yield_cpu() {
    if !READY.lock().is_empty() {
        current().usage.lock().involuntary_switches += 1;
        READY.lock().push_back(current());
        run_next(true);
    }
}

/// Gives up the CPU until some `wake`. The caller then checks again for what it was waiting for.
pub fn block() {
    let thread = current();
    thread.is_blocked.set(true);
    thread.usage.lock().voluntary_switches += 1;
    run_next(false);
}

pub fn wake(thread: &Rc<Thread>) {
    thread.wakeups.set(thread.wakeups.get() + 1);
    if thread.is_blocked.replace(false) {
        READY.lock().push_back(thread.clone());
        trace::woke(thread.tid());
    }
}

/// Switches to the next thread. Returns when the caller's thread is chosen again.
fn run_next(preempted: bool) {
    usage::charge_time();
    let next = choose_next();
    if trace::wants(Level::Counts) {
        trace::switch(next.tid(), preempted, &next.context);
    }
    trace::set_thread(next.tid());

    // HAS_WORK is about the running thread, so it is saved and restored. And a signal may have come for `next` while it waited.
    current().had_work.set(has_work());
    if next.had_work.get() || next.is_interrupted() || next.is_stopped() {
        request_work();
    }
    if Rc::ptr_eq(&next, &current()) {
        return;
    }

    // `next` and `context` are given away below, so this function holds no reference during the switch. A thread that
    // has ended never returns here, and would never release one.
    let context = next.context.clone();
    CURRENT.set(Some(next));
    Context::switch_to(context);
}

fn choose_next() -> Rc<Thread> {
    // With `--schedule`, a seed chooses.
    if let Some(thread) = seeded::choose() {
        return thread;
    }
    let first = READY.lock().pop_front();
    first.unwrap_or_else(idle_thread)
}

/// The end of booting. The boot code is no thread, so it never runs again.
pub fn start(first: Rc<Thread>, idle: Rc<Thread>) -> ! {
    CURRENT.set(Some(idle.clone()));
    *IDLE_THREAD.lock() = Some(idle);
    usage::start();
    timer::start_time_slice();
    wake(&first);
    drop(first);
    leave_for_good()
}

pub fn leave_for_good() -> ! {
    run_next(false);
    unreachable!("nothing wakes a thread that has ended")
}

pub fn idle_thread() -> Rc<Thread> {
    IDLE_THREAD.lock().clone().expect("made at boot")
}

pub fn is_idle() -> bool {
    current().tid() == IDLE
}

pub fn is_anyone_ready() -> bool {
    !READY.lock().is_empty()
}

/// Lends the rest of this time slice to the thread that was woken last. If that thread blocks, this one goes on.
pub fn hand_over() {
    let mut ready = READY.lock();
    let Some(woken) = ready.pop_back() else { return };
    ready.push_front(current());
    ready.push_front(woken);
    drop(ready);
    current().usage.lock().involuntary_switches += 1;
    run_next(true);
}

/// For `--schedule`: takes away all the threads that are ready. `put_back` returns them to their places.
pub(super) fn take_ready() -> VecDeque<Rc<Thread>> {
    core::mem::take(&mut *READY.lock())
}

pub(super) fn put_back(mut threads: VecDeque<Rc<Thread>>) {
    threads.append(&mut READY.lock());
    *READY.lock() = threads;
}
