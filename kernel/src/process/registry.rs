//! Finding processes and threads: by id, and by group.

use abi::errno::{ESRCH, Errno};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{rc::Rc, vec::Vec};
use arch::heap;
use arch::sync::{Global, Lock};

use super::{INIT, Pid, Process, Thread, current};
use crate::{memory::Memory, trace};

pub const MAX_PID: Pid = 4 << 20;

static PROCESSES: Lock<BTreeMap<Pid, Rc<Process>>> = Lock::new(BTreeMap::new());
static THREADS: Lock<BTreeMap<Pid, Rc<Thread>>> = Lock::new(BTreeMap::new());
/// Each process's group and id, so a group's members lie together.
static GROUPS: Lock<BTreeSet<(Pid, Pid)>> = Lock::new(BTreeSet::new());
static LAST_PID: Global<Pid> = Global::new(INIT);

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

/// The process with the lowest id, from `pid` on.
pub fn first_from(pid: Pid) -> Option<Rc<Process>> {
    PROCESSES.lock().range(pid..).next().map(|(_, process)| process.clone())
}

pub fn all() -> Vec<Rc<Process>> {
    PROCESSES.lock().values().cloned().collect()
}

/// A zombie has none.
pub fn all_memories() -> Vec<Memory> {
    PROCESSES.lock().values().filter_map(|process| process.space.lock().clone()).collect()
}

pub fn in_group(group: Pid) -> Vec<Rc<Process>> {
    GROUPS.lock().range((group, 0)..=(group, MAX_PID)).filter_map(|(_, pid)| find(*pid)).collect()
}

pub fn any_in_group(group: Pid, is_so: impl Fn(&Process) -> bool) -> bool {
    GROUPS
        .lock()
        .range((group, 0)..=(group, MAX_PID))
        .filter_map(|(_, pid)| find(*pid))
        .any(|member| is_so(&member))
}

/// Zombies count too: they have no thread, but take room.
pub(super) fn count() -> usize {
    THREADS.lock().len().max(PROCESSES.lock().len())
}

/// Once only process 1 is left.
pub fn restart_ids() {
    LAST_PID.set(INIT);
}

pub(super) fn next_pid() -> Pid {
    loop {
        let pid = LAST_PID.get() % MAX_PID + 1;
        LAST_PID.set(pid);
        if find_by_any_id(pid).is_none() {
            return pid;
        }
    }
}

pub(super) fn add_process(process: &Rc<Process>) {
    PROCESSES.lock().insert(process.pid, process.clone());
    GROUPS.lock().insert((process.group(), process.pid));
}

pub(super) fn remove_process(process: &Process) {
    PROCESSES.lock().remove(&process.pid);
    GROUPS.lock().remove(&(process.group(), process.pid));
}

pub(super) fn add_thread(thread: &Rc<Thread>) {
    let mut siblings = thread.process.threads.lock();
    thread.index.set(siblings.len());
    siblings.push(thread.clone());
    THREADS.lock().insert(thread.tid(), thread.clone());
}

pub(super) fn remove_thread(thread: &Thread) {
    let (mut siblings, index) = (thread.process.threads.lock(), thread.index.get());
    siblings.swap_remove(index);
    if let Some(moved) = siblings.get(index) {
        moved.index.set(index);
    }
    heap::give_back_room(&mut siblings);
    THREADS.lock().remove(&thread.tid());
}

/// After execve, the one thread that is left has its process's id.
pub(super) fn make_leader(thread: &Rc<Thread>) {
    if thread.tid() != thread.process.pid {
        THREADS.lock().remove(&thread.tid.replace(thread.process.pid));
        THREADS.lock().insert(thread.tid(), thread.clone());
        trace::set_thread(thread.tid());
    }
}

impl Process {
    pub fn group(&self) -> Pid {
        self.group.get()
    }

    pub fn set_group(&self, group: Pid) {
        let mut groups = GROUPS.lock();
        groups.remove(&(self.group.replace(group), self.pid));
        groups.insert((group, self.pid));
    }
}
