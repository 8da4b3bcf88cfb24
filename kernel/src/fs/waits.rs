//! What each sleeping thread is waiting for, so that a hang can be explained. A call's arguments are not
//! enough, since another thread may have closed its descriptor and used the number again.

use abi::trace::Level;
use alloc::{rc::Rc, vec::Vec};

use super::{File, locks::FileLock};
use crate::sched::scheduler::current;
use crate::trace;

/// An explanation names no more of the files in a poll or an epoll set.
const MOST_NOTED: usize = 8;

#[derive(Clone)]
pub enum Wait {
    File(Rc<File>),
    /// With the address of the socket that it sends to, which need not be the one that it is connected to.
    RoomAt(Rc<File>, usize),
    /// The first few files, each with the events that are wanted of it, and how many more there are.
    AnyOf(Vec<(Rc<File>, u32)>, usize),
    PipeToOpen,
    Lock(Rc<File>, FileLock),
}

impl Wait {
    pub fn any_of(mut files: impl Iterator<Item = (Rc<File>, u32)>) -> Wait {
        let first = files.by_ref().take(MOST_NOTED).collect();
        Wait::AnyOf(first, files.count())
    }
}

/// Runs `sleep`. It costs one test while nobody would read the explanation.
pub fn noting<T>(wait: impl FnOnce() -> Option<Wait>, sleep: impl FnOnce() -> T) -> T {
    if !trace::wants(Level::Deaths) {
        return sleep();
    }
    *current().waits_for.lock() = wait();
    let outcome = sleep();
    let wait = current().waits_for.lock().take();
    drop(wait); // with the lock released, since the last close of a file may sleep
    outcome
}
