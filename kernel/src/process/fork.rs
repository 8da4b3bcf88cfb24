//! Making processes and threads. A new thread gets a copy of its maker's registers, so it starts
//! life by returning from a system call that it never made.

use abi::errno::{EAGAIN, ENOMEM, Errno};
use alloc::rc::Rc;
use arch::{Context, UserContext, clock, frames, heap, sync::Lock};
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::limits::{self, Limits};
use super::signal_state::{ProcessSignals, ThreadSignals};
use super::{Credentials, FdTable, INIT, Pid, Process, Settings, Thread, current, registry};
use crate::fs::{self, Name};
use crate::memory::{AddressSpace, Memory, evict};
use crate::sched::{WaitQueue, scheduler};

/// The records of a process and its thread, with the vector registers and the signal actions.
const BYTES_PER_PROCESS: usize = 8 << 10;

/// Process 1, which will run `start`.
pub fn first_thread(start: fn()) -> Result<Rc<Thread>, Errno> {
    let (directory, umask) = (Rc::new(Lock::new(fs::root())), Rc::new(Cell::new(0o022)));
    let (memory, files, signals) =
        (AddressSpace::empty()?, Rc::default(), ProcessSignals::default());
    let process = Rc::new(blank_process(INIT, memory, files, directory, umask, signals));
    registry::add_process(&process);
    let context = Context::new(&UserContext::new(0, 0), None, start)?;
    let thread = add_thread(INIT, process, context, ThreadSignals::default());
    thread.rename(b"init");
    Ok(thread)
}

/// A thread that runs only `start`, and never goes to user mode. It counts as process 1's, but no list has it, so
/// no program can see it.
pub fn kernel_thread(tid: Pid, start: fn()) -> Result<Rc<Thread>, Errno> {
    let process = registry::find(INIT).expect("process 1 comes first, and never ends");
    let context = Context::new(&UserContext::new(0, 0), None, start)?;
    Ok(Thread::new(tid, process, context, ThreadSignals::default()))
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
    evict::keep_some_free();
    if frames::free_pages() < frames::total_pages() / 32 { Err(ENOMEM) } else { Ok(()) }
}

/// `flags` are clone's: what to share instead of copying, and the signal to end with. The child is ready
/// to run, but won't until the caller blocks or goes back to its program.
pub fn new_process(context: Rc<Context>, flags: u32) -> Result<Rc<Thread>, Errno> {
    let (me, shares) = (current(), |flag: u32| flags & flag != 0);
    let maker = &me.process;
    let memory = if shares(CLONE_VM) { maker.memory() } else { maker.memory().lock().fork()? };
    let files = match shares(CLONE_FILES) {
        true => maker.files.clone(),
        false => Rc::new(Lock::new(maker.files.lock().fork()?)),
    };
    files.lock().sharers += shares(CLONE_FILES) as u32;
    let (directory, umask) = match shares(CLONE_FS) {
        true => (maker.directory.clone(), maker.umask.clone()),
        false => (
            Rc::new(Lock::new(maker.directory.lock().clone())),
            Rc::new(Cell::new(maker.umask.get())),
        ),
    };
    let inherited = maker.settings.get();
    let (parent, parent_thread, exit_signal) =
        match shares(CLONE_PARENT).then(|| super::find(maker.parent.get())) {
            Some(Some(parent)) => (parent, inherited.parent_thread, inherited.exit_signal),
            _ => (maker.clone(), current().tid(), flags & CSIGNAL),
        };
    let settings =
        Settings { exit_signal, death_signal: 0, parent_thread, is_subreaper: false, ..inherited };
    let signals = maker.signals.fork(shares(CLONE_SIGHAND));

    let mut child = blank_process(registry::next_pid(), memory, files, directory, umask, signals);
    child.parent.set(parent.pid);
    child.group.set(maker.group.get());
    child.session.set(maker.session.get());
    child.credentials.set(maker.credentials.get());
    child.limits = maker.limits.clone();
    child.settings.set(settings);
    child.started_at = clock::now();
    *child.executable.lock() = maker.executable.lock().clone();

    let child = Rc::new(child);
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

/// The parameters are what clone can share. The rest is as process 1 has it.
fn blank_process(
    pid: Pid,
    memory: Memory,
    files: Rc<Lock<FdTable>>,
    directory: Rc<Lock<Rc<Name>>>,
    umask: Rc<Cell<u32>>,
    signals: ProcessSignals,
) -> Process {
    Process {
        pid,
        parent: Cell::new(0),
        group: Cell::new(pid),
        session: Cell::new(pid),
        credentials: Cell::new(Credentials::of_user(0)),
        limits: Limits::initial(),
        settings: Cell::new(Settings::INITIAL),
        started_at: 0,
        threads: Lock::default(),
        children: Lock::default(),
        space: Lock::new(Some(memory)),
        files,
        directory,
        umask,
        executable: Lock::default(),
        has_executed: Cell::new(false),
        last_name: Cell::default(),
        signals,
        exit_status: Cell::new(None),
        is_killed: Cell::new(false),
        news: Cell::new(None),
        child_has_news: WaitQueue::new(),
        exit_holds: Cell::new(1),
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
    let thread = Thread::new(tid, process, context, signals);
    registry::add_thread(&thread);
    thread
}

fn make_ready(thread: Rc<Thread>) -> Rc<Thread> {
    thread.name.set(current().name.get());
    scheduler::wake(&thread);
    thread
}
