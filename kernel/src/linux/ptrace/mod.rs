//! ptrace: one process stops another at its crossings, and looks at it. strace is built on this.
//!
//! This file is the side of the thread that is traced. requests.rs is the tracer's.

pub mod requests;

use abi::{errno::ENOSYS, frame::TrapFrame};
use alloc::{boxed::Box, rc::Rc, vec::Vec};
use core::{cell::Cell, mem};
use linux_raw_sys::{general::*, ptrace::*};

use crate::arch::{context::Segments, heap, sync::Lock};
use crate::process::wait::{self, Children, Report};
use crate::process::{self, Pid, Process, Thread, current, exit, scheduler};
use crate::signal::{self, SigInfo};
use crate::trap;

/// The part of a thread that is about being traced.
#[derive(Default)]
pub struct Tracee {
    /// 0 if there is none.
    pub tracer: Cell<Pid>,
    is_seized: Cell<bool>,
    options: Cell<u32>,
    stops_at_calls: Cell<bool>,
    is_in_call: Cell<bool>,
    /// The tracer wants it to stop as soon as it can.
    pub must_stop: Cell<bool>,
    /// Present while it is stopped.
    stop: Lock<Option<Box<Stop>>>,
    /// A wait status that the tracer has yet to collect.
    news: Cell<Option<u32>>,
}

struct Stop {
    frame: TrapFrame,
    segments: Segments,
    info: SigInfo,
    message: u64,
    /// The signal that it is to go on with, or 0.
    resume_with: Option<u32>,
}

pub type Tracees = Lock<Vec<Rc<Thread>>>;

impl Tracee {
    #[inline(always)]
    pub fn is_traced(&self) -> bool {
        self.tracer.get() != 0
    }

    /// Each event has the option of its own number.
    fn wants(&self, event: u32) -> bool {
        self.is_traced() && self.options.get() & 1 << event != 0
    }
}

/// Sleeps until the tracer says to go on. Meanwhile it may look at the frame, and change it.
fn stop(frame: &mut TrapFrame, code: u32, info: SigInfo, message: u64) -> u32 {
    let thread = current();
    let tracee = &thread.tracee;
    *tracee.stop.lock() = Some(Box::new(Stop {
        frame: *frame,
        segments: Segments::current(),
        info,
        message,
        resume_with: None,
    }));
    tell_tracer(&thread, wait::stopped_by(code));

    let is_held = || {
        tracee.is_traced()
            && tracee.stop.lock().as_ref().is_some_and(|stop| stop.resume_with.is_none())
    };
    let may_stay = || {
        let is_exit_stop = code >> 8 == PTRACE_EVENT_EXIT;
        thread.dying.get().is_none() || (is_exit_stop && !thread.process.is_killed.get())
    };
    while is_held() && may_stay() {
        scheduler::block();
    }
    tracee.news.set(None);
    trap::request_work();
    let stop = tracee.stop.lock().take().expect("only this thread ends its stop");
    *frame = stop.frame;
    stop.resume_with.unwrap_or(0)
}

fn stop_for(frame: &mut TrapFrame, code: u32, message: u64) {
    let number = stop(frame, code, SigInfo::from_caller(code & 0x7f, code as i32), message);
    if number != 0 {
        signal::send_to_self(number);
    }
}

fn tell_tracer(thread: &Thread, status: u32) {
    thread.tracee.news.set(Some(status));
    if let Some(tracer) = process::find(thread.tracee.tracer.get()) {
        signal::send(&tracer, SigInfo::sent_by(SIGCHLD, CLD_TRAPPED as i32, thread.tid.get(), 0));
        tracer.child_has_news.wake_all();
    }
}

fn call_code(tracee: &Tracee) -> u32 {
    SIGTRAP | if tracee.options.get() & PTRACE_O_TRACESYSGOOD != 0 { 0x80 } else { 0 }
}

/// The first of a call's two stops.
/// Returns false if the call is not to be made after all.
pub fn call_begins(frame: &mut TrapFrame) -> bool {
    let thread = current();
    if thread.tracee.is_traced() {
        thread.tracee.is_in_call.set(true);
        trap::request_work();
        if thread.tracee.stops_at_calls.get() {
            // A tracer tells this stop from the second by the ENOSYS, and may put a result there.
            frame.rax = ENOSYS.to_register();
            stop_for(frame, call_code(&thread.tracee), 0);
            if thread.dying.get().is_some() || frame.error_code as i32 == -1 {
                return false;
            }
            frame.rax = frame.error_code;
        }
    }
    true
}

/// On the way back to ring 3: the second stop of a call, and any that the tracer asked for.
pub fn before_return(thread: &Thread, frame: &mut TrapFrame) {
    let tracee = &thread.tracee;
    let may_stop = || tracee.is_traced() && thread.dying.get().is_none();
    if tracee.is_in_call.take() && tracee.stops_at_calls.get() && may_stop() {
        stop_for(frame, call_code(tracee), 0);
    }
    if tracee.must_stop.take() && may_stop() {
        stop_for(frame, PTRACE_EVENT_STOP << 8 | SIGTRAP, 0);
    }
}

/// The tracer sees each signal first, and may change it or keep it back.
pub fn filter_signal(thread: &Thread, frame: &mut TrapFrame, info: SigInfo) -> Option<SigInfo> {
    match stop(frame, info.number, info, 0) {
        0 => None,
        number if number == info.number => Some(info),
        number => Some(SigInfo::sent_by(number, SI_USER as i32, thread.tracee.tracer.get(), 0)),
    }
}

/// A stop signal makes a traced thread stop for its tracer, and not for its parent.
pub fn stop_by_signal(thread: &Thread, frame: &mut TrapFrame, number: u32) {
    stop_for(
        frame,
        if thread.tracee.is_seized.get() { PTRACE_EVENT_STOP << 8 | number } else { number },
        0,
    );
}

pub fn event(frame: &mut TrapFrame, event: u32, message: u64) {
    let thread = current();
    if thread.tracee.wants(event) {
        stop_for(frame, event << 8 | SIGTRAP, message);
    } else if event == PTRACE_EVENT_EXEC
        && thread.tracee.is_traced()
        && !thread.tracee.is_seized.get()
    {
        signal::send_to_self(SIGTRAP);
    }
}

/// With `strace -f`, a new thread is traced from its first instruction.
pub fn cloned(frame: &mut TrapFrame, child: &Rc<Thread>, flags: u32) {
    let kind = if flags & CLONE_VFORK != 0 {
        PTRACE_EVENT_VFORK
    } else if flags & CSIGNAL == SIGCHLD {
        PTRACE_EVENT_FORK
    } else {
        PTRACE_EVENT_CLONE
    };
    let parent = &current().tracee;
    if let Some(tracer) = process::find(parent.tracer.get()).filter(|_| parent.wants(kind)) {
        attach(&tracer, child, parent.is_seized.get(), parent.options.get());
        if parent.is_seized.get() {
            child.tracee.must_stop.set(true)
        } else {
            _ = signal::send_to_thread(child, SigInfo::from_kernel(SIGSTOP))
        }
        event(frame, kind, child.tid.get() as u64);
    }
}

fn attach(tracer: &Process, thread: &Rc<Thread>, is_seized: bool, options: u32) {
    thread.tracee.tracer.set(tracer.pid);
    thread.tracee.is_seized.set(is_seized);
    thread.tracee.options.set(options);
    tracer.tracees.lock().push(thread.clone());
    trap::watch_system_calls();
}

fn detach(thread: &Rc<Thread>) {
    if let Some(tracer) = process::find(thread.tracee.tracer.take()) {
        tracer.tracees.lock().retain(|other| !Rc::ptr_eq(other, thread));
        heap::give_back_room(&mut tracer.tracees.lock());
    }
    thread.tracee.stops_at_calls.set(false);
    thread.tracee.must_stop.set(false);
    if thread.tracee.stop.lock().is_some() {
        scheduler::wake(thread);
    }
}

pub fn thread_ends(thread: &Rc<Thread>, frame: &mut TrapFrame, wait_status: u32) {
    if !thread.process.is_killed.get() {
        event(frame, PTRACE_EVENT_EXIT, wait_status as u64);
    }
    // A parent hears of its own child in the usual way.
    if thread.tracee.tracer == thread.process.parent && thread.tid.get() == thread.process.pid {
        detach(thread);
    } else {
        tell_tracer(thread, wait_status);
    }
}

pub fn tracer_ends(tracer: &Process) {
    let tracees = mem::take(&mut *tracer.tracees.lock());
    for thread in tracees {
        if thread.tracee.options.get() & PTRACE_O_EXITKILL != 0 {
            exit::end_process(&thread.process, SIGKILL);
        }
        detach(&thread);
    }
}

/// For wait4. The outer None means that there is no such tracee to wait for.
pub fn collect_news(tracer: &Process, which: Children) -> Option<Option<Report>> {
    let is_wanted = |thread: &&Rc<Thread>| match which {
        Children::Any => true,
        Children::One(tid) => thread.tid.get() == tid,
        Children::InGroup(group) => thread.process.group.get() == group,
    };
    let thread = tracer
        .tracees
        .lock()
        .iter()
        .filter(is_wanted)
        .min_by_key(|thread| thread.tracee.news.get().is_none())
        .cloned()?;
    let Some(status) = thread.tracee.news.take() else { return Some(None) };
    if status & 0x7f != 0x7f {
        detach(&thread);
    }
    Some(Some(Report {
        pid: thread.tid.get(),
        uid: thread.process.credentials.get().user.real,
        status,
        usage: *thread.usage.lock(),
    }))
}
