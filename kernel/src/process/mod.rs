//! A process owns things: memory, files, an identity. Its threads are what run.

mod credentials;
mod elf;
pub mod exec;
pub mod exit;
pub mod fork;
pub mod futex;
pub mod limits;
pub mod scheduler;
mod start_stack;
pub mod usage;
pub mod wait;
mod wait_queue;

pub use credentials::{Credentials, Ids};
pub use scheduler::{current, with_current};
pub use wait_queue::{WaitQueue, sleep};

use abi::errno::{ESRCH, Errno};
use alloc::{collections::BTreeMap, rc::Rc, vec::Vec};
use core::cell::Cell;

use crate::arch::{context::Context, sync::Lock, uaccess::UserPtr};
use crate::fs::{FdTable, Inode};
use crate::linux::ptrace::{Tracee, Tracees};
use crate::memory::AddressSpace;
use crate::signal::{ProcessSignals, Restart, ThreadSignals};
use crate::trace::CallInProgress;
use limits::Limits;
use usage::Usage;

/// Processes and threads are numbered from one series. A process's first thread has its number.
pub type Pid = i32;

// A `Cell` is a field that can be changed through a shared reference, with `get` and `set`.
pub struct Process {
    pub pid: Pid,
    pub parent: Cell<Pid>,
    pub group: Cell<Pid>,
    pub session: Cell<Pid>,
    pub credentials: Cell<Credentials>,
    pub limits: Limits,

    /// Empty once the process has ended. Until its parent waits for it, it is then a zombie.
    pub threads: Lock<Vec<Rc<Thread>>>,
    pub children: Lock<BTreeMap<Pid, Rc<Process>>>,
    /// Shared with the parent after vfork, and None in a zombie.
    pub space: Lock<Option<Rc<Lock<AddressSpace>>>>,
    pub files: Lock<FdTable>,
    pub directory: Lock<Rc<Inode>>,
    pub umask: Cell<u32>,
    pub executable: Lock<Option<Rc<Inode>>>,
    pub has_executed: Cell<bool>,
    pub signals: ProcessSignals,

    /// The wait status, from the moment that the process starts to end.
    pub exit_status: Cell<Option<u32>>,
    /// It has had SIGKILL, so not even a tracer may hold it.
    pub is_killed: Cell<bool>,
    /// A wait status that the parent has yet to collect: ended, stopped or continued.
    pub news: Cell<Option<u32>>,
    pub child_has_news: WaitQueue,
    pub tracees: Tracees,
    /// The thread that lent its memory by vfork, and sleeps until it is given back.
    pub vfork_parent: Lock<Option<Rc<Thread>>>,

    pub ended_threads_usage: Lock<Usage>,
    pub children_usage: Lock<Usage>,
}

pub struct Thread {
    pub tid: Cell<Pid>,
    pub process: Rc<Process>,
    pub context: Rc<Context>,
    pub name: Cell<[u8; 16]>,
    pub is_blocked: Cell<bool>,
    /// Once this holds a wait status, the thread never runs in ring 3 again.
    pub dying: Cell<Option<u32>>,
    pub signals: ThreadSignals,
    pub usage: Lock<Usage>,

    /// Where the thread writes its id when it starts, and 0 when it ends. pthread_join waits on that.
    pub set_tid_at: Cell<UserPtr>,
    pub clear_tid_at: Cell<UserPtr>,
    pub robust_list: Cell<UserPtr>,
    pub rseq: Cell<Option<(UserPtr, u32)>>,
    pub restart: Lock<Option<Restart>>,
    pub tracee: Tracee,
    pub traced_call: Cell<Option<CallInProgress>>,
}

static PROCESSES: Lock<BTreeMap<Pid, Rc<Process>>> = Lock::new(BTreeMap::new());
static THREADS: Lock<BTreeMap<Pid, Rc<Thread>>> = Lock::new(BTreeMap::new());

pub fn find(pid: Pid) -> Option<Rc<Process>> {
    PROCESSES.lock().get(&pid).cloned()
}

/// A signal can be addressed to a process by the id of any of its threads.
pub fn find_by_any_id(id: Pid) -> Option<Rc<Process>> {
    find(id).or_else(|| Some(find_thread(id)?.process.clone()))
}

/// In many calls, pid 0 means the caller.
pub fn find_or_current(pid: Pid) -> Result<Rc<Process>, Errno> {
    if pid == 0 { Ok(current().process.clone()) } else { find(pid).ok_or(ESRCH) }
}

pub fn find_thread(tid: Pid) -> Option<Rc<Thread>> {
    THREADS.lock().get(&tid).cloned()
}

pub fn all() -> Vec<Rc<Process>> {
    PROCESSES.lock().values().cloned().collect()
}

pub fn in_group(group: Pid) -> Vec<Rc<Process>> {
    PROCESSES.lock().values().filter(|process| process.group.get() == group).cloned().collect()
}

impl Process {
    /// For a process that is known to be alive, such as the caller.
    pub fn memory(&self) -> Rc<Lock<AddressSpace>> {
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
}

impl Thread {
    /// A name is cut to 15 bytes.
    pub fn rename(&self, name: &[u8]) {
        self.name.set(core::array::from_fn(|at| *name.get(at).filter(|_| at < 15).unwrap_or(&0)));
    }
}
