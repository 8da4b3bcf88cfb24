//! What has been sent to a socket, and not read yet.

use alloc::{collections::VecDeque, rc::Rc, vec::Vec};
use arch::{frames, heap};

use super::{Address, InFlight};

/// A stream is cut into messages no longer than this, and short ones are joined up to it.
pub const CHUNK: usize = 32 << 10;
/// What a message counts for beside its bytes, so that empty ones fill an inbox too.
const OVERHEAD: usize = 256;

/// How many bytes of a stream to queue at once. When the heap is short it is so few that hundreds of
/// connections can each have a piece waiting.
pub fn piece_size() -> usize {
    if heap::is_short() { CHUNK.min(frames::total_pages() as usize / 8) } else { CHUNK }
}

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

    pub fn files(&self) -> impl Iterator<Item = &InFlight> {
        self.messages.iter().flat_map(|message| &message.files)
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
