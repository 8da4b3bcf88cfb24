//! `--schedule`: a run in which only the program and the schedule decide which thread runs when. So a race
//! that happens once happens every time, whether or not the run is traced or debugged.
//!
//! The kernel's own instructions differ from run to run, so they are kept out of it. The clock counts only the
//! program's (clock.rs), and this module takes the timer over and lets it fire by that clock. The rest of the kernel
//! handles such an interrupt like any other, and then `choose` says who is next (choices.rs).
//!
//! Without `--schedule`, these functions change nothing.

mod choices;
mod clock;
mod dice;
mod observe;

use abi::schedule::{CALL_STEPS, Note, Trial};
use abi::trace::{Event, Level};
use alloc::{collections::VecDeque, rc::Rc, vec::Vec};
use arch::icount::{self, NextStep};
use arch::sync::{Global, Lock};
use arch::{CALL_LENGTH, Trap, UserContext, irq};

pub use choices::{Schedule, report_unused_switch};
pub use clock::steps;

use super::{scheduler, usage::Usage};
use crate::{process::Thread, trace};

static SEED: Global<Option<u64>> = Global::new(None);
/// The schedule, until the program that it is for begins.
static WAITING: Lock<Option<Schedule>> = Lock::new(None);
static HAS_LAUNCHER: Global<bool> = Global::new(false);
/// Only in a search.
static LIMIT: Global<Option<u64>> = Global::new(None);
/// The address of the instruction that the program ran last. It is kept up to date only for a trace.
static LAST_INSTRUCTION: Global<u64> = Global::new(0);
static IS_PREEMPTED: Global<bool> = Global::new(false);
/// The threads that could run, while one waits for a device.
static SET_ASIDE: Lock<Option<VecDeque<Rc<Thread>>>> = Lock::new(None);

/// `has_launcher` says that another program comes first, and executes the one that the schedule is for.
pub fn start(schedule: Schedule, has_launcher: bool) {
    SEED.set(Some(if let Schedule::Seed(seed) = schedule { seed } else { 0 }));
    icount::start();
    clock::start();
    choices::start(Schedule::Switches(Vec::new()));
    *WAITING.lock() = Some(schedule);
    HAS_LAUNCHER.set(has_launcher);
}

/// For `ringside race`, which wants to hear of each choice.
pub fn start_trial(trial: &Trial) {
    start(Schedule::Switches(trial.switches.clone()), false);
    LIMIT.set(Some(trial.limit));
    observe::set_range(trial.observed.clone());
}

/// In execve. Whatever came before the program itself must leave no mark on its run.
pub fn begin_program() {
    if !HAS_LAUNCHER.take()
        && let Some(schedule) = WAITING.lock().take()
    {
        *scheduler::current().usage.lock() = Usage::default();
        clock::start();
        choices::start(schedule);
        observe::start();
    }
}

pub fn seed() -> Option<u64> {
    SEED.get()
}

pub fn is_on() -> bool {
    seed().is_some()
}

/// Of switches, and not a seed.
pub fn follows_a_list() -> bool {
    is_on() && !choices::is_random()
}

/// The program has made a system call.
pub fn enter_by_call(user: &UserContext) {
    if is_on() {
        count_instructions(icount::instructions_run(user));
        LAST_INSTRUCTION.set(user.pc().wrapping_sub(CALL_LENGTH));
        scheduler::request_work(); // so that it comes to `leave`
    }
}

/// Every call takes the same time, whatever it does.
pub fn charge_call() {
    if is_on() {
        clock::add_call();
        choices::spend(0, CALL_STEPS);
    }
}

/// Returns true if the timer has fired early, and the program is to go straight back. That is usual: only here is
/// it known how many instructions the kernel will run before the program's next.
pub fn is_false_alarm(user: &UserContext, trap: Trap) -> bool {
    if !is_on() {
        return false;
    }
    count_instructions(icount::instructions_run(user));
    IS_PREEMPTED.set(false);
    if matches!(trap, Trap::Interrupt(irq::TIMER)) {
        let count = instructions_to_run(user);
        if count > 0 {
            irq::end_of_interrupt();
            icount::interrupt_after(count);
            return true;
        }
        IS_PREEMPTED.set(choices::instructions_left() == 0);
        clock::note_timer_interrupt();
        choices::preempt();
    }
    scheduler::request_work();
    false
}

/// For the trace. If the schedule has stopped the program, this is the instruction that it ran last.
pub fn preempted_after() -> Option<u64> {
    IS_PREEMPTED.get().then_some(LAST_INSTRUCTION.get())
}

/// The last thing before any other return to the program.
pub fn leave(user: &UserContext) {
    if is_on() {
        choices::finish_switch();
        observe::note_competitors();
        icount::interrupt_within(instructions_to_run(user));
    }
}

fn count_instructions(count: u64) {
    clock::add_instructions(count);
    choices::spend(count, 0);
    if LIMIT.get().is_some_and(|limit| steps() >= limit) {
        report(Note::LimitReached);
        trace::flush();
        LIMIT.set(None);
    }
}

/// How far the program may go before the kernel has to look again. 0 means that the timer is due.
fn instructions_to_run(user: &UserContext) -> u64 {
    loop {
        let left = choices::instructions_left().min(clock::until_timer());
        if left == 0 {
            return 0;
        }
        LAST_INSTRUCTION.set(user.pc());
        // For a trace it stops one short, to learn the address of the last instruction.
        let wanted = if trace::wants(Level::Counts) { (left - 1).max(1) } else { left };
        let wanted = wanted.min(observe::next_instruction(user));
        match icount::prepare_step(user) {
            NextStep::RunFreely => return wanted,
            NextStep::RunAlone => return 1,
            NextStep::Emulated => count_instructions(1),
        }
    }
}

/// Takes the thread that is to run next out of the scheduler's queue. None leaves the choice to the scheduler.
#[inline]
pub(super) fn choose() -> Option<Rc<Thread>> {
    if is_on() && SET_ASIDE.lock().is_none() { choices::choose() } else { None }
}

/// In place of `irq::wait`. No thread can run, so the clock moves on to the end of the next sleep.
pub fn wait_for_interrupt() -> u64 {
    if !is_on() {
        return irq::wait();
    }
    if SET_ASIDE.lock().is_none() && clock::skip_to_next_timer() {
        icount::interrupt_within(0);
        return irq::wait();
    }
    icount::cancel();
    loop {
        match irq::wait() {
            irq::TIMER => irq::end_of_interrupt(), // it had fired before it was cancelled
            number => return number,
        }
    }
}

/// For a wait on the disk or the host, which takes a different time in each run. Nobody else runs meanwhile.
pub fn alone<T>(wait: impl FnOnce() -> T) -> T {
    if is_on() {
        bring_back();
        *SET_ASIDE.lock() = Some(scheduler::take_ready());
    }
    let outcome = wait();
    bring_back();
    outcome
}

pub(super) fn bring_back() {
    let threads = SET_ASIDE.lock().take();
    threads.into_iter().for_each(scheduler::put_back);
}

fn is_searching() -> bool {
    LIMIT.get().is_some()
}

fn report(note: Note) {
    trace::record(Event::Schedule(note));
}
