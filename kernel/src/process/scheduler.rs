//! Round robin. A thread runs until it blocks or the timer ends its turn; then the one that has
//! waited longest runs.

use abi::trace::Level;
use alloc::{collections::VecDeque, rc::Rc};

use super::{Thread, usage};
use crate::arch::sync::{Global, Lock};
use crate::arch::{context, cpu};
use crate::{signal, timer, trace, trap};

static CURRENT: Lock<Option<Rc<Thread>>> = Lock::new(None);
static READY: Lock<VecDeque<Rc<Thread>>> = Lock::new(VecDeque::new());
static IDLE: Global<bool> = Global::new(false);

/// The thread on whose behalf the kernel is running.
#[inline(always)]
pub fn current() -> Rc<Thread> {
    with_current(Rc::clone)
}

/// For a quick look, which must not sleep or call `current`. It saves counting one more owner.
#[inline(always)]
pub fn with_current<T>(look: impl FnOnce(&Rc<Thread>) -> T) -> T {
    look(CURRENT.lock().as_ref().expect("no thread is running yet"))
}

pub fn is_idle() -> bool {
    IDLE.get()
}

pub fn start(first: Rc<Thread>) -> ! {
    READY.lock().reserve(super::limits::max_threads() as usize);
    let context = first.context.clone();
    first.is_blocked.set(false);
    *CURRENT.lock() = Some(first);
    usage::skip_idle_time();
    context::switch_to(context);
    unreachable!("nothing switches back to the boot stack")
}

pub fn wake(thread: &Rc<Thread>) {
    if thread.is_blocked.replace(false) {
        READY.lock().push_back(thread.clone());
    }
}

/// Gives up the CPU until some `wake`. Callers check again for what they were waiting for.
pub fn block() {
    with_current(|thread| {
        thread.is_blocked.set(true);
        thread.usage.lock().voluntary_switches += 1;
    });
    run_next(false);
}

/// Lets the others have their turns first.
pub fn yield_cpu() {
    if !READY.lock().is_empty() {
        current().usage.lock().involuntary_switches += 1;
        READY.lock().push_back(current());
        run_next(true);
    }
}

pub fn leave_for_good() -> ! {
    run_next(false);
    unreachable!("nothing wakes a thread that has ended")
}

fn run_next(preempted: bool) {
    usage::charge_time();
    let next = READY.lock().pop_front();
    let next = next.unwrap_or_else(idle);
    let old_cr3 = cpu::cr3();
    next.process.memory().lock().table.activate();
    trace::switch(next.tid.get(), preempted, old_cr3);
    IDLE.set(false);
    // A signal may have come for it while it was away.
    if signal::concerns(&next) || trace::wants(Level::Counts) {
        trap::request_work();
    }
    if with_current(|thread| Rc::ptr_eq(&next, thread)) {
        return;
    }

    // Nothing may be left on this stack to drop: a thread that has ended never comes back for it.
    let context = next.context.clone();
    *CURRENT.lock() = Some(next);
    context::switch_to(context);
}

/// With nothing to run, halt: only an interrupt can change that.
#[cold]
fn idle() -> Rc<Thread> {
    trace::switch(abi::trace::IDLE, false, cpu::cr3());
    IDLE.set(true);
    let next = loop {
        trap::serve_interrupts();
        if let Some(next) = READY.lock().pop_front() {
            break next;
        }
        trace::flush();
        cpu::wait_for_interrupt();
    };
    usage::skip_idle_time();
    timer::start_turns();
    next
}
