//! ptrace: one process stops another at its crossings, and looks at it. strace is built on this.
//!
//! This file is the side of the thread that is traced. requests.rs and news.rs are the tracer's.

pub mod news;
pub mod requests;

use alloc::{boxed::Box, collections::BTreeMap, rc::Rc, vec::Vec};
use arch::{UserContext, heap, sync::Lock};
use core::cell::Cell;
use linux_raw_sys::{general::*, ptrace::*};

use crate::process::{Pid, Process, Thread, current, exit, wait};
use crate::signal::{self, SigInfo};
use crate::{sched::scheduler, trace};

/// A thread, for as long as one tracer has it.
pub struct Tracee {
    thread: Rc<Thread>,
    is_seized: bool,
    options: Cell<u32>,
    stops_at_calls: Cell<bool>,
    is_in_call: Cell<bool>,
    /// It is to stop after one instruction, or at the first of a signal handler.
    is_stepping: Cell<bool>,
    is_entering_handler: Cell<bool>,
    /// Present while it is stopped.
    stop: Lock<Option<Box<Stop>>>,
    /// The signal that it is to go on with, or 0. None while it is held.
    resume_with: Cell<Option<u32>>,
    /// A wait status that the tracer has yet to collect.
    news: Cell<Option<u32>>,
    has_ended: Cell<bool>,
}

#[derive(Clone)]
struct Stop {
    user: UserContext,
    info: SigInfo,
    message: u64,
}

static BY_TRACER: Lock<BTreeMap<Pid, Vec<Rc<Tracee>>>> = Lock::new(BTreeMap::new());

impl Tracee {
    fn of(thread: &Thread) -> Option<Rc<Tracee>> {
        thread.tracee.lock().clone()
    }

    /// Each event has the option of its own number.
    fn wants(&self, event: u32) -> bool {
        self.options.get() & 1 << event != 0
    }

    fn call_code(&self) -> u32 {
        SIGTRAP | if self.options.get() & PTRACE_O_TRACESYSGOOD != 0 { 0x80 } else { 0 }
    }

    /// Sleeps until the tracer says to go on. Meanwhile it may look at the registers and `info`, and change
    /// them. Returns the signal to go on with.
    fn stop(&self, code: u32, info: SigInfo, message: u64) -> (u32, SigInfo) {
        let (thread, user) = (&self.thread, self.thread.user());
        if self.is_stepping.take() {
            user.set_stepping(false);
        }
        *self.stop.lock() = Some(Box::new(Stop { user: user.clone(), info, message }));
        self.resume_with.set(None);
        news::tell_tracer(self, wait::stopped_by(code));

        let is_exit_stop = code >> 8 == PTRACE_EVENT_EXIT;
        let may_stay = || !thread.is_dying() || (is_exit_stop && !thread.process.is_killed.get());
        thread.is_in_ptrace_stop.set(true);
        while self.resume_with.get().is_none() && may_stay() {
            scheduler::block();
        }
        thread.is_in_ptrace_stop.set(false);
        self.news.set(None);
        scheduler::request_work();
        let stop = self.stop.lock().take().expect("only this thread ends its stop");
        user.copy_from(&stop.user);
        if self.is_stepping.get() {
            user.set_stepping(true);
        }
        (self.resume_with.get().unwrap_or(0), stop.info)
    }

    fn stop_for(&self, code: u32, message: u64) {
        let (number, _) = self.stop(code, signal::from_caller(code & 0x7f, code as i32), message);
        // A tracer cannot inject a signal at a PTRACE_EVENT stop.
        if number != 0 && code >> 8 == 0 {
            signal::send_to_self(number);
        }
    }

    fn report_event(&self, event: u32, message: u64) {
        if self.wants(event) {
            if event != PTRACE_EVENT_EXIT {
                self.thread.user().announce_call(); // it has no result yet
            }
            self.stop_for(event << 8 | SIGTRAP, message);
        }
    }
}

fn attach(tracer: Pid, thread: &Rc<Thread>, is_seized: bool, options: u32) {
    let tracee = Rc::new(Tracee {
        thread: thread.clone(),
        is_seized,
        options: Cell::new(options),
        stops_at_calls: Cell::new(false),
        is_in_call: Cell::new(false),
        is_stepping: Cell::new(false),
        is_entering_handler: Cell::new(false),
        stop: Lock::default(),
        resume_with: Cell::new(None),
        news: Cell::new(None),
        has_ended: Cell::new(false),
    });
    thread.tracer.set(tracer);
    thread.process.exit_holds.update(|count| count + 1);
    *thread.tracee.lock() = Some(tracee.clone());
    BY_TRACER.lock().entry(tracer).or_default().push(tracee);
    trace::observe_crossings();
}

fn detach(tracee: &Rc<Tracee>) {
    let thread = &tracee.thread;
    if let Some(others) = BY_TRACER.lock().get_mut(&thread.tracer.take()) {
        others.retain(|other| !Rc::ptr_eq(other, tracee));
        heap::give_back_room(others);
    }
    *thread.tracee.lock() = None;
    thread.must_stop.set(false);
    if tracee.stop.lock().is_some() {
        // A signal that the tracer never saw must not be lost.
        let unseen = tracee.news.get().map(|status| status >> 8).filter(|code| *code <= _NSIG);
        tracee.resume_with.update(|number| number.or(unseen).or(Some(0)));
        scheduler::wake(thread);
    }
    news::report_leader(&thread.process);
    signal::release_exit_hold(&thread.process);
}

/// The first of a call's two stops. Returns false if the call is not to be made after all.
pub fn call_begins() -> bool {
    let Some(tracee) = Tracee::of(&current()) else { return true };
    tracee.is_in_call.set(true);
    scheduler::request_work();
    if !tracee.stops_at_calls.get() {
        return true;
    }
    let user = tracee.thread.user();
    user.announce_call();
    tracee.stop_for(tracee.call_code(), 0);
    !tracee.thread.is_dying() && user.number() as i32 != -1
}

/// The second stop of a call, and any that the tracer asked for.
pub fn before_return(thread: &Thread) {
    let user = thread.user();
    let living = || Tracee::of(thread).filter(|_| !thread.is_dying());
    if let Some(tracee) = living().filter(|it| it.is_in_call.take()) {
        if tracee.stops_at_calls.get() {
            tracee.stop_for(tracee.call_code(), 0);
        } else if tracee.is_stepping.get() {
            // The CPU would trap only after the instruction that follows the call.
            signal::force(SigInfo::fault(SIGTRAP, TRAP_BRKPT, user.pc()));
        }
    }
    if let Some(tracee) = living().filter(|it| it.is_entering_handler.take()) {
        tracee.stop_for(SIGTRAP, 0);
    }
    if let Some(tracee) = living().filter(|_| thread.must_stop.take()) {
        let number = if thread.process.signals.is_stopped.get() { SIGSTOP } else { SIGTRAP };
        let event = if tracee.is_seized { PTRACE_EVENT_STOP } else { 0 };
        user.stop_at_signal(|| tracee.stop_for(event << 8 | number, 0));
    }
}

/// The tracer sees each signal first, and may change it or keep it back.
pub fn filter_signal(thread: &Thread, info: SigInfo) -> Option<SigInfo> {
    let tracee = Tracee::of(thread)?;
    let (user, mut answer) = (thread.user(), (0, info));
    user.stop_at_signal(|| answer = tracee.stop(info.number, info, 0));
    let info = match answer {
        (0, _) => return None,
        (number, info) if number == info.number => info,
        (number, _) => SigInfo::sent_by(number, SI_USER as i32, thread.tracer.get(), 0),
    };
    if thread.signals.blocked.get() & signal::bit(info.number) != 0 {
        signal::send_to_thread(&tracee.thread, info);
        return None;
    }
    if thread.process.signals.action(info.number).handler > signal::IGNORE
        && tracee.is_stepping.take()
    {
        user.set_stepping(false);
        tracee.is_entering_handler.set(true);
    }
    Some(info)
}

/// A stop signal makes a traced thread stop for its tracer, and not for its parent.
pub fn stop_by_signal(thread: &Thread, number: u32) {
    if let Some(tracee) = Tracee::of(thread) {
        let event = if tracee.is_seized { PTRACE_EVENT_STOP } else { 0 };
        thread.user().stop_at_signal(|| tracee.stop_for(event << 8 | number, 0));
    }
}

/// After execve. `old_tid` is the id that the thread had before.
pub fn executed(old_tid: Pid) {
    if old_tid != current().tid() {
        news::forget_old_leader(&current().process);
    }
    match Tracee::of(&current()) {
        Some(tracee) if tracee.wants(PTRACE_EVENT_EXEC) || tracee.is_seized => {
            tracee.report_event(PTRACE_EVENT_EXEC, old_tid as u64)
        }
        Some(_) => signal::send_to_self(SIGTRAP),
        None => {}
    }
}

/// With `strace -f`, a new thread is traced from its first instruction.
pub fn cloned(child: &Rc<Thread>, flags: u32) {
    let event = if flags & CLONE_VFORK != 0 {
        PTRACE_EVENT_VFORK
    } else if flags & CSIGNAL == SIGCHLD {
        PTRACE_EVENT_FORK
    } else {
        PTRACE_EVENT_CLONE
    };
    let Some(parent) =
        Tracee::of(&current()).filter(|parent| parent.wants(event) && flags & CLONE_UNTRACED == 0)
    else {
        return;
    };
    attach(parent.thread.tracer.get(), child, parent.is_seized, parent.options.get());
    if parent.is_seized {
        child.must_stop.set(true);
    } else {
        signal::send_to_thread(child, SigInfo::from_kernel(SIGSTOP));
    }
    parent.report_event(event, child.tid() as u64);
}

pub fn vfork_done(child: Pid) {
    if let Some(tracee) = Tracee::of(&current()).filter(|it| !it.thread.is_dying()) {
        tracee.report_event(PTRACE_EVENT_VFORK_DONE, child as u64);
    }
}

pub fn thread_ends(thread: &Thread, wait_status: u32) {
    if let Some(tracee) = Tracee::of(thread).filter(|_| !thread.process.is_killed.get()) {
        tracee.report_event(PTRACE_EVENT_EXIT, wait_status as u64);
    }
    if let Some(tracee) = Tracee::of(thread) {
        news::note_end(&tracee, wait_status);
    }
}

/// It may have been traced, or a tracer, or both.
pub fn process_ends(process: &Process) {
    news::report_leader(process);
    let tracees = BY_TRACER.lock().remove(&process.pid);
    for tracee in tracees.unwrap_or_default() {
        if tracee.options.get() & PTRACE_O_EXITKILL != 0 {
            exit::end_process(&tracee.thread.process, SIGKILL);
        }
        detach(&tracee);
    }
}
