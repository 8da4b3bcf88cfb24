//! What the kernel asks of the disk that it has mounted, as the host is told of it.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// The PCI slot that it is in.
pub const SLOT: u8 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mount {
    pub folder: Vec<u8>,
    /// Send the host every `Note`, for `ringside crash`.
    pub is_recorded: bool,
    /// A commit could come between any two calls. Make one come after each of this many changes.
    pub early_commits: u32,
    /// Run no program. Only mount and unmount, each time that the host asks.
    pub only_recovers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Read,
    Write,
    /// The disk has a cache of its own, which it empties in any order. This waits until it has.
    Flush,
}

/// What the blocks of a request are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holding {
    /// A file's bytes. A write of these goes to blocks that nothing on the disk points at yet.
    Data,
    /// The block in which a file ends, with more in it than its size shows yet.
    Append,
    /// A file's bytes, in place of its old ones.
    Overwrite,
    /// Inodes, bitmaps, directories and the like, in their own places.
    Metadata,
    /// Copies of those in the journal, with the list of where they belong.
    Copies,
    Commit,
    JournalHeader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// The payload is what is written.
    Write {
        offset: u64,
        holding: Holding,
    },
    Flush,
    /// An early commit is over. Another run need not have had it.
    CommittedEarly,
    /// All that came before is on the disk, as it would be in any run.
    Settled,
}
