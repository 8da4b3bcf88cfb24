//! Round robin. A task runs until it blocks or the timer ends its turn; then the one that has
//! waited longest runs.

use abi::trace::{Event, IDLE, Level};
use alloc::{collections::VecDeque, rc::Rc};
use arch::sync::{Global, Lock};
use arch::{Context, UserContext, cpu};

use super::{Task, seeded, timer, usage};
use crate::trace;

/// What each CPU would have for itself, if there were several.
struct Cpu {
    current: Lock<Option<Rc<Task>>>,
    /// The current task's.
    slot: Global<usize>,
    /// Runs when no other can. It is never in `READY`.
    idle: Lock<Option<Rc<Task>>>,
    /// Is there anything to do before going back to the program?
    has_work: Global<bool>,
}

static CPU: Cpu = Cpu {
    current: Lock::new(None),
    slot: Global::new(0),
    idle: Lock::new(None),
    has_work: Global::new(false),
};
static READY: Lock<VecDeque<Rc<Task>>> = Lock::new(VecDeque::new());

/// The task on whose behalf the kernel is running.
pub fn current() -> Rc<Task> {
    with_current(Rc::clone)
}

/// For a quick look, which must not sleep or call `current`. It saves counting one more owner.
pub fn with_current<T>(look: impl FnOnce(&Rc<Task>) -> T) -> T {
    look(CPU.current.lock().as_ref().expect("no task is running yet"))
}

pub(super) fn current_slot() -> usize {
    CPU.slot.get()
}

pub fn idle_task() -> Rc<Task> {
    CPU.idle.lock().clone().expect("made at boot")
}

pub fn is_idle() -> bool {
    with_current(|task| task.id.get() == IDLE)
}

pub fn is_anyone_ready() -> bool {
    !READY.lock().is_empty()
}

/// Makes the next return to a program look for signals and such.
pub fn request_work() {
    CPU.has_work.set(true);
}

pub fn has_work() -> bool {
    CPU.has_work.get()
}

pub fn take_work() -> bool {
    CPU.has_work.take()
}

pub fn start(first: Rc<Task>, idle: fn(&UserContext)) -> ! {
    let context = Context::new(&UserContext::new(0, 0), None, idle).expect("too little memory");
    let idle = Task::new(IDLE, context, Rc::default());
    *CPU.current.lock() = Some(idle.clone());
    *CPU.idle.lock() = Some(idle);
    usage::start();
    timer::start_turns();
    wake(&first);
    drop(first);
    leave_for_good()
}

pub fn wake(task: &Rc<Task>) {
    task.wakeups.set(task.wakeups.get() + 1);
    if task.is_blocked.replace(false) {
        READY.lock().push_back(task.clone());
        trace::woke(task.id.get());
    }
}

/// Gives up the CPU until some `wake`. Callers check again for what they were waiting for.
pub fn block() {
    with_current(|task| {
        task.is_blocked.set(true);
        task.usage.lock().voluntary_switches += 1;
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

/// Lends the rest of this turn to the task that was woken last. If that blocks, this one goes on.
pub fn hand_over() {
    let mut ready = READY.lock();
    let Some(woken) = ready.pop_back() else { return };
    ready.push_front(current());
    ready.push_front(woken);
    drop(ready);
    current().usage.lock().involuntary_switches += 1;
    run_next(true);
}

/// For a seeded schedule: takes away all who are ready, and then returns them to their places.
pub(super) fn take_ready() -> VecDeque<Rc<Task>> {
    core::mem::take(&mut *READY.lock())
}

pub(super) fn put_back(mut tasks: VecDeque<Rc<Task>>) {
    tasks.append(&mut READY.lock());
    *READY.lock() = tasks;
}

pub fn leave_for_good() -> ! {
    run_next(false);
    unreachable!("nothing wakes a task that has ended")
}

fn run_next(preempted: bool) {
    usage::charge_time();
    let next = seeded::choose().or_else(|| READY.lock().pop_front()).unwrap_or_else(idle_task);
    if trace::wants(Level::Counts) {
        let (old_table, new_table) = (cpu::page_table(), next.context.page_table_address());
        trace::record(Event::Switch { to: next.id.get(), preempted, old_table, new_table });
    }
    trace::set_thread(next.id.get());
    let is_same = with_current(|task| {
        task.had_work.set(has_work());
        Rc::ptr_eq(&next, task)
    });
    // A signal may have come for it while it was away.
    if next.had_work.get() || next.is_interrupted() || next.is_stopped.get() {
        request_work();
    }
    if is_same {
        return;
    }

    // Nothing may be left on this stack to drop: a task that has ended never comes back for it.
    let context = next.context.clone();
    CPU.slot.set(next.slot.0);
    *CPU.current.lock() = Some(next);
    Context::switch_to(context);
}
