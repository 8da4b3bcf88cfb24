//! What has been sent to a socket, and not read yet.

use abi::errno::{ETOOMANYREFS, Errno};
use alloc::{collections::VecDeque, rc::Rc, vec::Vec};
use arch::heap;
use core::ptr;

use super::{Address, OpenSocket, Socket, State};
use crate::fs::File;

/// A stream is cut into messages no longer than this, and short ones are joined up to it.
pub const CHUNK: usize = 32 << 10;
/// What a message counts for beside its bytes, so that empty ones fill an inbox too.
const OVERHEAD: usize = 256;

pub struct Message {
    /// Shared with a reader while it copies them, since that may sleep.
    pub bytes: Rc<Vec<u8>>,
    /// How many have been read.
    pub taken: usize,
    /// For a datagram.
    pub from: Option<Address>,
    pub files: Vec<InFlight>,
}

#[derive(Default)]
pub struct Inbox {
    messages: VecDeque<Message>,
    unread: usize,
}

impl Inbox {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn unread(&self) -> usize {
        self.unread
    }

    pub fn weight(&self) -> usize {
        self.unread + OVERHEAD * self.messages.len()
    }

    pub fn get(&self, index: usize) -> Option<&Message> {
        self.messages.get(index)
    }

    pub fn copy_of_files(&self, index: usize) -> Vec<InFlight> {
        self.messages[index].files.iter().map(|file| InFlight::new(file.0.clone())).collect()
    }

    pub fn add(&mut self, bytes: Vec<u8>, from: Option<Address>, files: Vec<InFlight>) {
        self.unread += bytes.len();
        if let Some(last) = self.messages.back_mut()
            && let Some(earlier) = Rc::get_mut(&mut last.bytes)
            && (from.is_none() && files.is_empty() && last.files.is_empty())
            && earlier.len() + bytes.len() <= CHUNK
            && heap::make_room(earlier, bytes.len()).is_ok()
        {
            return earlier.extend(bytes);
        }
        self.messages.push_back(Message { bytes: Rc::new(bytes), taken: 0, from, files });
    }

    /// Marks so much of the first message as read, and returns the files that came with it.
    pub fn take(&mut self, count: usize) -> Vec<InFlight> {
        let Some(first) = self.messages.front_mut() else { return Vec::new() };
        let files = core::mem::take(&mut first.files);
        (first.taken, self.unread) = (first.taken + count, self.unread - count);
        if first.taken == first.bytes.len() {
            self.messages.pop_front();
        }
        if self.messages.is_empty() {
            self.messages.shrink_to(8);
        }
        files
    }
}

/// An open file, on its way from one process to another.
pub struct InFlight(pub Rc<File>);

fn socket_of(file: &File) -> Option<&Socket> {
    file.as_kind::<OpenSocket>().map(|open| &*open.0).filter(|socket| !socket.is_inet)
}

impl InFlight {
    pub fn new(file: Rc<File>) -> InFlight {
        socket_of(&file).inspect(|socket| socket.times_in_flight.update(|times| times + 1));
        InFlight(file)
    }

    /// Sockets that held each other would never be freed. Linux has a garbage collector for that. Here a
    /// socket may be on its way, or may have others on their way to it, but not both.
    pub(super) fn check_for_rings(files: &[InFlight], to: &Socket) -> Result<(), Errno> {
        let holds_any = |socket: &Socket| {
            let inbox = socket.inbox.lock();
            inbox
                .messages
                .iter()
                .flat_map(|message| &message.files)
                .any(|file| socket_of(&file.0).is_some())
        };
        for socket in files.iter().filter_map(|file| socket_of(&file.0)) {
            // A listener holds the connections that it has yet to accept.
            let may_hold_it = socket.state.get() == State::Listening && to.is_unaccepted.get();
            if to.times_in_flight.get() > 0
                || ptr::eq(socket, to)
                || holds_any(socket)
                || may_hold_it
            {
                return Err(ETOOMANYREFS);
            }
        }
        Ok(())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        socket_of(&self.0).inspect(|socket| socket.times_in_flight.update(|times| times - 1));
    }
}
