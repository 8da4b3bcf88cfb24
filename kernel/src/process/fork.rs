//! Making processes and threads. A new thread gets a copy of its maker's registers, so it starts
//! life by returning from a system call that it never made.

use abi::errno::{EAGAIN, ENOMEM, Errno};
use alloc::rc::Rc;
use arch::{Context, UserContext, frames, heap, sync::Lock};
use core::cell::Cell;
use linux_raw_sys::general::RLIMIT_NPROC;

use super::limits::{self, Limits};
use super::signal_state::{ProcessSignals, ThreadSignals};
use super::{Credentials, INIT, Pid, Process, Thread, current, registry};
use crate::fs;
use crate::memory::{AddressSpace, Memory};
use crate::task::{Task, WaitQueue};

/// The records of a process and its thread, with the vector registers and the signal actions.
const BYTES_PER_PROCESS: usize = 8 << 10;

/// Process 1, which will run `start`.
pub fn first_thread(start: fn(&mut UserContext)) -> Result<Rc<Thread>, Errno> {
    let process = Rc::new(blank_process(INIT, AddressSpace::empty()?));
    registry::add_process(&process);
    let context = Context::new(&UserContext::new(0, 0), None, start)?;
    let thread = add_thread(INIT, process, context, ThreadSignals::default());
    thread.rename(b"init");
    Ok(thread)
}

/// Call it before making a `Context`, which takes memory too.
pub fn check_room() -> Result<(), Errno> {
    let process = &current().process;
    let mut limit = limits::max_threads();
    if !process.credentials.get().is_root() {
        limit = limit.min(process.limits.soft(RLIMIT_NPROC));
    }
    if registry::count() as u64 >= limit {
        return Err(EAGAIN);
    }
    heap::check_room(BYTES_PER_PROCESS)?;
    // So that a fork bomb ends in an errno, and leaves pages for those that are running.
    if frames::free_pages() < frames::total_pages() / 32 { Err(ENOMEM) } else { Ok(()) }
}

/// The child is ready to run, but won't until the caller blocks or goes back to its program.
pub fn new_process(context: Rc<Context>, share_memory: bool) -> Result<Rc<Thread>, Errno> {
    let me = current();
    let parent = &me.process;
    let memory = if share_memory { parent.memory() } else { parent.memory().lock().fork()? };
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
        ..blank_process(registry::next_pid(), memory)
    });
    registry::add_process(&child);
    parent.children.lock().insert(child.pid, child.clone());
    Ok(make_ready(add_thread(child.pid, child, context, me.signals.fork(true))))
}

pub fn new_thread(context: Rc<Context>) -> Rc<Thread> {
    let me = current();
    make_ready(add_thread(
        registry::next_pid(),
        me.process.clone(),
        context,
        me.signals.fork(false),
    ))
}

fn blank_process(pid: Pid, memory: Memory) -> Process {
    Process {
        pid,
        parent: Cell::new(0),
        group: Cell::new(pid),
        session: Cell::new(pid),
        credentials: Cell::new(Credentials::of_user(0)),
        limits: Limits::initial(),
        threads: Lock::default(),
        children: Lock::default(),
        space: Lock::new(Some(memory)),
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
        vfork_parent: Lock::default(),
        ended_threads_usage: Lock::default(),
        children_usage: Lock::default(),
    }
}

fn add_thread(
    tid: Pid,
    process: Rc<Process>,
    context: Rc<Context>,
    signals: ThreadSignals,
) -> Rc<Thread> {
    context.set_page_table(Some(process.memory().lock().table.clone()));
    let thread = Rc::new(Thread {
        task: Task::new(tid, context, process.signals.is_stopped.clone()),
        process,
        index: Cell::new(0),
        name: Cell::default(),
        signals,
        tracer: Cell::new(0),
        set_tid_at: Cell::default(),
        clear_tid_at: Cell::default(),
        futex: Cell::new(None),
        restart: Lock::default(),
    });
    registry::add_thread(&thread);
    thread
}

fn make_ready(thread: Rc<Thread>) -> Rc<Thread> {
    thread.name.set(current().name.get());
    thread.wake();
    thread
}
