//! Ending. Nobody is struck down in the middle of kernel code: a thread is only marked as dying.
//! It unwinds its own call, and ends where it would have returned to its program.

use abi::trace::{Event, Level};
use alloc::{rc::Rc, vec::Vec};
use arch::sync::Global;
use core::mem;
use linux_raw_sys::general::{SIGCHLD, SIGKILL};

use super::{INIT, Pid, Process, Settings, Thread, futex, registry};
use crate::linux::{ptrace, robust_futex};
use crate::sched::{scheduler, usage};
use crate::{fs, host, signal, trace};

static KILLED_FOR_MEMORY: Global<Pid> = Global::new(0);

pub fn end_thread(thread: &Rc<Thread>, wait_status: u32) {
    thread.dying.update(|earlier| earlier.or(Some(wait_status)));
    scheduler::wake(thread);
    scheduler::request_work();
}

/// A wait status is the exit code times 256, or the number of the signal that killed.
pub fn end_process(process: &Process, wait_status: u32) {
    process.is_killed.set(process.is_killed.get() || wait_status == SIGKILL);
    let wait_status = process.exit_status.get().unwrap_or(wait_status);
    process.exit_status.set(Some(wait_status));
    for thread in process.threads.lock().iter() {
        end_thread(thread, wait_status);
    }
}

/// There is no frame for a page that is mapped, and a page fault has no way to return an errno. If the thread
/// can wait, the largest process is killed, and the fault is tried again. If not, its own is.
pub fn kill_for_memory(faulting: &Rc<Process>, can_wait: bool) {
    let size = |process: &Rc<Process>| {
        process.space.lock().as_ref().map_or(0, |space| space.lock().table.pages())
    };
    let largest = super::all().into_iter().max_by_key(size).filter(|_| can_wait);
    let victim =
        largest.filter(|largest| size(largest) > size(faulting)).unwrap_or(faulting.clone());
    log!("ringside: out of memory, so process {} is killed", victim.pid);
    KILLED_FOR_MEMORY.set(victim.pid);
    end_process(&victim, SIGKILL);
    if can_wait {
        scheduler::yield_cpu();
    }
}

pub fn last_killed_for_memory() -> Pid {
    KILLED_FOR_MEMORY.get()
}

/// The last thing that a dying thread does.
pub fn exit_thread(thread: Rc<Thread>, wait_status: u32) -> ! {
    ptrace::thread_ends(&thread, wait_status);
    let orphans = release_thread(&thread, wait_status);
    signal::announce_exit(&thread.process, thread.tid(), orphans);
    drop(thread); // this function never returns, so nothing on its stack is dropped for it
    scheduler::leave_for_good()
}

/// Gives back what the running thread holds. If it was its process's last, that becomes a zombie, and
/// this returns the children that it has left behind.
fn release_thread(thread: &Thread, wait_status: u32) -> Vec<Rc<Process>> {
    let process = &thread.process;
    leave_memory(thread);
    // First, since this may sleep, and a zombie's parent must find its files closed.
    if process.threads.lock().len() == 1 {
        leave_files(process);
    }
    usage::charge_time();
    let usage = *thread.usage.lock();
    if trace::wants(Level::Counts) {
        let (user_nanos, system_nanos) = (usage.user_nanos, usage.system_nanos);
        let (pid, is_last) = (process.pid, process.threads.lock().len() == 1);
        trace::record(Event::Exit { pid, is_last, wait_status, user_nanos, system_nanos });
    }
    process.ended_threads_usage.lock().add(usage);
    thread.context.set_page_table(None);
    if thread.tid() == process.pid {
        process.last_name.set(thread.name.get());
    }
    registry::remove_thread(thread);
    // The last but one wakes the last, which may be waiting in execve.
    if let [last] = &process.threads.lock()[..] {
        scheduler::wake(last);
    }
    host::heartbeat();
    if process.is_zombie() { release_process(process, wait_status) } else { Vec::new() }
}

fn leave_files(process: &Process) {
    if process.files.lock().sharers == 0 {
        process.close_all(|_| true);
        return drop(mem::take(&mut *process.files.lock()));
    }
    process.files.lock().sharers -= 1;
    let files = process.files.lock();
    (0..files.end())
        .filter_map(|fd| files.get(fd))
        .for_each(|file| process.let_go_of(file.clone()));
}

/// Tells whoever else uses this memory that the thread is done with it, by exit or by execve.
pub(super) fn leave_memory(thread: &Thread) {
    robust_futex::release_all(thread);
    thread.rseq.set(None);
    let tid_address = thread.clear_tid_at.take();
    let alone =
        thread.process.threads.lock().len() == 1 && Rc::strong_count(&thread.process.memory()) == 2;
    if !tid_address.is_null()
        && !alone
        && tid_address.write(&0u32).is_ok()
        && let Ok(key) = futex::Key::shared(tid_address)
    {
        futex::wake(key, 1, futex::ANY_BITS);
    }
    if let Some(parent) = thread.process.vfork_parent.lock().take() {
        scheduler::wake(&parent);
    }
}

fn release_process(process: &Process, wait_status: u32) -> Vec<Rc<Process>> {
    let total = process.usage();
    *process.ended_threads_usage.lock() = total;
    process.exit_status.update(|earlier| earlier.or(Some(wait_status)));
    let memory = process.space.lock().take();
    let executable = process.executable.lock().take();
    let is_own = Rc::strong_count(&process.directory) == 1;
    let directory = is_own.then(|| mem::replace(&mut *process.directory.lock(), fs::root()));
    drop((memory, executable, directory));
    ptrace::process_ends(process);

    let orphans: Vec<Rc<Process>> =
        mem::take(&mut *process.children.lock()).into_values().collect();
    for orphan in &orphans {
        let reaper = reaper_above(process);
        orphan.parent.set(reaper.pid);
        orphan.settings.update(|old| Settings { exit_signal: SIGCHLD, ..old });
        reaper.children.lock().insert(orphan.pid, orphan.clone());
        reaper.child_has_news.wake_all();
    }
    orphans
}

fn reaper_above(process: &Process) -> Rc<Process> {
    let parent_of = |child: &Process| super::find(child.parent.get()).expect("init never ends");
    let mut ancestor = parent_of(process);
    while ancestor.pid != INIT && !ancestor.settings.get().is_subreaper {
        ancestor = parent_of(&ancestor);
    }
    ancestor
}
