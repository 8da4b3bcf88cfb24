//! Making processes and threads. A new thread gets a copy of its maker's trap frame, so it starts
//! life by returning from a system call that it never made.

use abi::errno::{EAGAIN, ENOMEM, Errno};
use abi::frame::TrapFrame;
use alloc::rc::Rc;
use core::cell::Cell;
use linux_raw_sys::general::RLIMIT_NPROC;

use super::limits::{self, Limits};
use super::{Credentials, PROCESSES, Pid, Process, THREADS, Thread, WaitQueue, current, scheduler};
use crate::arch::context::{Context, Segments};
use crate::arch::sync::{Global, Lock};
use crate::arch::{frames, heap};
use crate::linux::ptrace::Tracee;
use crate::memory::AddressSpace;
use crate::signal::{ProcessSignals, ThreadSignals};
use crate::{fs, init, trap};

const MAX_PID: Pid = 4 << 20;
/// The records of a process and its thread, with the vector registers and the signal actions.
const BYTES_PER_PROCESS: usize = 8 << 10;

/// What a new thread runs in the kernel, before its first return to ring 3.
pub type Start = extern "C" fn(&mut TrapFrame);

static LAST_PID: Global<Pid> = Global::new(init::PID);

pub fn first_thread(start: Start) -> Result<Rc<Thread>, Errno> {
    let process = blank_process(init::PID, Rc::new(Lock::new(AddressSpace::new()?)));
    let context = Context::new(&TrapFrame::default(), Segments::default(), start)?;
    Ok(register(init::PID, Rc::new(process), context, ThreadSignals::default()))
}

/// The child is ready to run, but won't until the caller blocks or returns to ring 3.
pub fn new_process(
    frame: &TrapFrame,
    segments: Segments,
    start: Start,
    share_memory: bool,
) -> Result<Rc<Thread>, Errno> {
    let me = current();
    let parent = &me.process;
    let pid = next_pid()?;
    let context = Context::new(frame, segments, start)?;
    let space = if share_memory {
        parent.memory()
    } else {
        Rc::new(Lock::new(parent.memory().lock().fork()?))
    };

    let child = Rc::new(Process {
        parent: Cell::new(parent.pid),
        group: parent.group.clone(),
        session: parent.session.clone(),
        credentials: parent.credentials.clone(),
        limits: parent.limits.clone(),
        files: Lock::new(parent.files.lock().fork()?),
        directory: Lock::new(parent.directory.lock().clone()),
        umask: parent.umask.clone(),
        executable: Lock::new(parent.executable.lock().clone()),
        signals: parent.signals.fork(),
        ..blank_process(pid, space)
    });
    parent.children.lock().insert(pid, child.clone());
    Ok(make_ready(register(pid, child, context, me.signals.fork(true))))
}

pub fn new_thread(frame: &TrapFrame, segments: Segments) -> Result<Rc<Thread>, Errno> {
    let me = current();
    let tid = next_pid()?;
    let context = Context::new(frame, segments, return_from_clone)?;
    Ok(make_ready(register(tid, me.process.clone(), context, me.signals.fork(false))))
}

pub extern "C" fn return_from_clone(frame: &mut TrapFrame) {
    // Only now is the child's memory the one in use. Linux ignores a bad address here too.
    _ = current().set_tid_at.get().write_if_given(&current().tid.get());
    trap::request_work();
    trap::return_to_ring3(frame);
}

fn next_pid() -> Result<Pid, Errno> {
    let (threads, processes) = (THREADS.lock(), PROCESSES.lock());
    let me = current();
    let mut limit = limits::max_threads();
    if !me.process.credentials.get().is_root() {
        limit = limit.min(me.process.limits.soft(RLIMIT_NPROC));
    }
    // Zombies count too: they have no thread, but take room.
    if threads.len().max(processes.len()) as u64 >= limit {
        return Err(EAGAIN);
    }
    heap::check_room(BYTES_PER_PROCESS)?;
    // So that a fork bomb ends in an errno, and leaves pages for those that are running.
    if frames::free_pages() < frames::total_pages() / 32 {
        return Err(ENOMEM);
    }
    loop {
        let pid = LAST_PID.get() % MAX_PID + 1;
        LAST_PID.set(pid);
        if !threads.contains_key(&pid) && !processes.contains_key(&pid) {
            return Ok(pid);
        }
    }
}

fn blank_process(pid: Pid, space: Rc<Lock<AddressSpace>>) -> Process {
    Process {
        pid,
        parent: Cell::new(0),
        group: Cell::new(pid),
        session: Cell::new(pid),
        credentials: Cell::new(Credentials::of_user(0)),
        limits: Limits::initial(),
        threads: Lock::default(),
        children: Lock::default(),
        space: Lock::new(Some(space)),
        files: Lock::default(),
        directory: Lock::new(fs::root()),
        umask: Cell::new(0o022),
        executable: Lock::default(),
        has_executed: Cell::new(false),
        signals: ProcessSignals::default(),
        exit_status: Cell::new(None),
        is_killed: Cell::new(false),
        news: Cell::new(None),
        child_has_news: WaitQueue::new(),
        tracees: Lock::default(),
        vfork_parent: Lock::default(),
        ended_threads_usage: Lock::default(),
        children_usage: Lock::default(),
    }
}

fn register(
    tid: Pid,
    process: Rc<Process>,
    context: Rc<Context>,
    signals: ThreadSignals,
) -> Rc<Thread> {
    let thread = Rc::new(Thread {
        tid: Cell::new(tid),
        process: process.clone(),
        context,
        name: Cell::new(*b"init\0\0\0\0\0\0\0\0\0\0\0\0"),
        is_blocked: Cell::new(true),
        dying: Cell::new(None),
        signals,
        usage: Lock::default(),
        set_tid_at: Cell::default(),
        clear_tid_at: Cell::default(),
        robust_list: Cell::default(),
        rseq: Cell::new(None),
        restart: Lock::default(),
        tracee: Tracee::default(),
        traced_call: Cell::new(None),
    });
    process.threads.lock().push(thread.clone());
    THREADS.lock().insert(tid, thread.clone());
    PROCESSES.lock().insert(process.pid, process);
    thread
}

fn make_ready(thread: Rc<Thread>) -> Rc<Thread> {
    thread.name.set(current().name.get());
    scheduler::wake(&thread);
    thread
}
