//! A process owns things: memory, files, an identity. Its threads are what run.

pub mod caller;
mod credentials;
mod elf;
pub mod exec;
pub mod exit;
mod fd_table;
pub mod fork;
pub mod futex;
pub mod limits;
mod pending;
mod registry;
mod settings;
mod signal_quota;
pub mod signal_state;
mod start_stack;
#[cfg(test)]
mod tests;
mod thread;
pub mod wait;

pub use crate::sched::{Pid, scheduler::current};
pub use credentials::{Credentials, Ids};
pub use registry::{MAX_PID, any_in_group, first_from};
pub use registry::{
    all, all_memories, find, find_by_any_id, find_or_current, find_thread, in_group, restart_ids,
};
pub use settings::Settings;
pub use thread::Thread;

use alloc::{collections::BTreeMap, rc::Rc, vec::Vec};
use arch::sync::Lock;
use core::cell::Cell;

use crate::sched::WaitQueue;
use crate::sched::usage::{self, Usage};
use crate::{fs::Name, memory::Memory};
use signal_state::ProcessSignals;
use {exec::Executable, fd_table::FdTable, limits::Limits};

/// The process that never leaves the kernel, and the program that it starts.
pub const INIT: Pid = abi::trace::INIT;
pub const PROGRAM: Pid = 2;

pub struct Process {
    pub pid: Pid,
    pub parent: Cell<Pid>,
    group: Cell<Pid>,
    pub session: Cell<Pid>,
    pub credentials: Cell<Credentials>,
    pub limits: Limits,
    pub settings: Cell<Settings>,
    /// Nanoseconds since boot.
    pub started_at: u64,

    /// Empty once the process has ended. Until its parent waits for it, it is then a zombie.
    pub threads: Lock<Vec<Rc<Thread>>>,
    pub children: Lock<BTreeMap<Pid, Rc<Process>>>,
    /// Shared with the parent after vfork, and None in a zombie.
    pub space: Lock<Option<Memory>>,
    // clone can share these between processes.
    pub files: Rc<Lock<FdTable>>,
    pub directory: Rc<Lock<Rc<Name>>>,
    pub umask: Rc<Cell<u32>>,
    pub executable: Lock<Option<Rc<Executable>>>,
    pub has_executed: Cell<bool>,
    /// Its first thread's name, once that has ended.
    pub last_name: Cell<[u8; 16]>,
    pub signals: ProcessSignals,

    /// The wait status, from the moment that the process starts to end.
    pub exit_status: Cell<Option<u32>>,
    /// It has had SIGKILL, so not even a tracer may hold it.
    pub is_killed: Cell<bool>,
    /// A wait status that the parent has yet to collect: ended, stopped or continued.
    pub news: Cell<Option<u32>>,
    pub child_has_news: WaitQueue,
    /// A reference count: one while the process is alive, and one for each traced thread. At 0, the parent is notified.
    pub exit_holds: Cell<u32>,
    /// The thread that lent its memory by vfork, and sleeps until it is given back.
    pub vfork_parent: Lock<Option<Rc<Thread>>>,

    pub ended_threads_usage: Lock<Usage>,
    pub children_usage: Lock<Usage>,
}

impl Process {
    /// For a process that is known to be alive, such as the caller.
    pub fn memory(&self) -> Memory {
        self.space.lock().clone().expect("a zombie has no memory")
    }

    /// That of its first thread.
    pub fn name(&self) -> Vec<u8> {
        let name = self.threads.lock().first().map_or([0; 16], |thread| thread.name.get());
        name.into_iter().take_while(|byte| *byte != 0).collect()
    }

    pub fn is_zombie(&self) -> bool {
        self.threads.lock().is_empty()
    }

    /// That of all its threads, living or not.
    pub fn usage(&self) -> Usage {
        usage::charge_time();
        let mut total = *self.ended_threads_usage.lock();
        for thread in self.threads.lock().iter() {
            total.add(*thread.usage.lock());
        }
        if let Some(space) = self.space.lock().as_ref() {
            total.peak_pages = total.peak_pages.max(space.lock().table.peak_pages());
        }
        total
    }
}
