//! Ending. Nobody is struck down in the middle of kernel code: a thread is only marked as dying.
//! It unwinds its own call, and ends where it would have returned to ring 3.

use abi::frame::TrapFrame;
use alloc::rc::Rc;
use core::mem;
use linux_raw_sys::general::SIGKILL;

use super::{Pid, Process, THREADS, Thread, futex, scheduler, usage, wait};
use crate::arch::{heap, sync::Global};
use crate::linux::{locks, ptrace, robust_futex};
use crate::{host, init, signal, trace, trap};

static KILLED_FOR_MEMORY: Global<Pid> = Global::new(0);

pub fn end_thread(thread: &Rc<Thread>, wait_status: u32) {
    thread.dying.set(thread.dying.get().or(Some(wait_status)));
    scheduler::wake(thread);
    trap::request_work();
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

/// A promised page can't be supplied, and a page fault has no way to return an errno. If the thread
/// can wait, the largest process is killed, and the fault is tried again. If not, its own is.
pub fn kill_for_memory(faulting: &Rc<Process>, can_wait: bool) {
    let size = |process: &Rc<Process>| {
        process.space.lock().as_ref().map_or(0, |space| space.lock().table.pages)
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

pub fn finish_thread(thread: Rc<Thread>, frame: &mut TrapFrame, wait_status: u32) -> ! {
    if thread.tracee.is_traced() {
        ptrace::thread_ends(&thread, frame, wait_status);
    }
    release_thread(&thread, wait_status);
    drop(thread); // nothing on this stack will be dropped for us
    scheduler::leave_for_good()
}

fn release_thread(thread: &Rc<Thread>, wait_status: u32) {
    let process = &thread.process;
    leave_memory(thread);
    usage::charge_time();
    trace::exit(thread, wait_status);
    process.ended_threads_usage.lock().add(*thread.usage.lock());
    process.threads.lock().retain(|other| !Rc::ptr_eq(other, thread));
    heap::give_back_room(&mut process.threads.lock());
    THREADS.lock().remove(&thread.tid.get());
    // The last but one wakes the last, which may be waiting in execve.
    if let [last] = &process.threads.lock()[..] {
        scheduler::wake(last);
    }
    host::show_life();

    if process.is_zombie() {
        release_process(process, process.exit_status.get().unwrap_or(wait_status));
    } else {
        signal::find_taker(process);
    }
}

/// Tells whoever else uses this memory that the thread is done with it, by exit or by execve.
pub(super) fn leave_memory(thread: &Thread) {
    robust_futex::release_all(thread);
    let tid_address = thread.clear_tid_at.take();
    let alone =
        thread.process.threads.lock().len() == 1 && Rc::strong_count(&thread.process.memory()) == 2;
    if !tid_address.is_null() && !alone && tid_address.write(&0u32).is_ok() {
        _ = futex::wake(tid_address, 1, futex::ANY_BITS);
    }
    if let Some(parent) = thread.process.vfork_parent.lock().take() {
        scheduler::wake(&parent);
    }
}

fn release_process(process: &Rc<Process>, wait_status: u32) {
    let total = usage::of_process(process);
    *process.ended_threads_usage.lock() = total;
    *process.space.lock() = None;
    *process.executable.lock() = None;
    drop(mem::take(&mut *process.files.lock()));
    locks::release_process(process.pid, None);
    signal::alarm::cancel(process);
    ptrace::tracer_ends(process);

    let init = super::find(init::PID).expect("init never ends");
    for (pid, orphan) in mem::take(&mut *process.children.lock()) {
        orphan.parent.set(init::PID);
        // A stopped job that has lost its shell would never be continued.
        let is_job = orphan.group != process.group && orphan.session == process.session;
        if is_job && orphan.signals.is_stopped.get() && signal::is_orphaned(orphan.group.get()) {
            super::in_group(orphan.group.get()).iter().for_each(|member| signal::hang_up(member));
        }
        init.children.lock().insert(pid, orphan);
        init.child_has_news.wake_all();
    }
    process.exit_status.set(Some(wait_status));
    wait::tell_parent(process, wait_status);
}
