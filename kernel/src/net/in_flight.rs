//! Passing descriptors over a Unix socket. A socket can be passed too, while it holds others that were passed
//! to it, so sockets can form chains.

use abi::errno::{ETOOMANYREFS, Errno};
use alloc::{rc::Rc, vec::Vec};
use arch::heap;
use arch::sync::{Global, Lock};
use core::ptr;

use super::{OpenSocket, Socket, inbox::Inbox};
use crate::fs::File;

/// An open file, on its way from one process to another.
pub struct InFlight(pub Rc<File>);

impl InFlight {
    pub fn new(file: Rc<File>) -> InFlight {
        let passed = InFlight(file);
        passed.socket().inspect(|socket| socket.times_in_flight.update(|times| times + 1));
        passed
    }

    fn socket(&self) -> Option<&Rc<Socket>> {
        self.0.as_kind::<OpenSocket>().map(|open| &open.0)
    }

    /// Sockets that held each other would never be freed. Linux has a garbage collector for that. Here the
    /// message that would close the cycle is refused: the one whose `files` already lead to `to`.
    pub(super) fn check_for_cycle(files: &[InFlight], to: &Socket) -> Result<(), Errno> {
        static SEARCHES: Global<u64> = Global::new(0);
        let search = SEARCHES.get() + 1;
        SEARCHES.set(search);
        let is_held = to.times_in_flight.get() > 0 || to.is_unaccepted.get();
        let mut to_visit: Vec<Rc<Socket>> = Vec::new();
        if is_held {
            to_visit.extend(files.iter().filter_map(InFlight::socket).cloned());
        }
        while let Some(socket) = to_visit.pop() {
            if ptr::eq(&*socket, to) {
                return Err(ETOOMANYREFS);
            }
            // A listener holds the connections that it has yet to accept.
            let (inbox, waiting) = (socket.inbox.lock(), socket.waiting.lock());
            for held in inbox.files().filter_map(InFlight::socket).chain(&*waiting) {
                if held.last_search.replace(search) != search {
                    heap::make_room(&mut to_visit, 1)?;
                    to_visit.push(held.clone());
                }
            }
        }
        Ok(())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.socket().inspect(|socket| socket.times_in_flight.update(|times| times - 1));
    }
}

/// Throws away what a socket has not read. That may close the next socket of a chain, and so on. A loop
/// does it, since the kernel's stack is too small for recursion.
pub(super) fn discard_unread(socket: Rc<Socket>) {
    // A list that is linked through the sockets themselves, so that it takes no memory.
    static FIRST: Lock<Option<Rc<Socket>>> = Lock::new(None);
    static IS_LOOPING: Global<bool> = Global::new(false);
    *socket.next_to_empty.lock() = FIRST.lock().take();
    *FIRST.lock() = Some(socket);
    if IS_LOOPING.replace(true) {
        return;
    }
    loop {
        let Some(socket) = FIRST.lock().take() else { break };
        *FIRST.lock() = socket.next_to_empty.lock().take();
        let unread: Inbox = core::mem::take(&mut *socket.inbox.lock());
        drop(unread);
    }
    IS_LOOPING.set(false);
}
