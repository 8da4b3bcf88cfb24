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

    // The rest come only with `Mount::early_commits`. From them the host works out what another file system
    // could have left. Each is part of the next commit, but for a sync, which follows its own.
    /// The payload is a block of metadata, whose home is at this offset.
    Committed {
        offset: u64,
    },
    /// With the number of its inode.
    File(u32, FileNote),
    /// `sync` or `syncfs`.
    SyncedAll,
    /// Like `CommittedEarly`, after one store through a mapping.
    CommittedStore,
    /// Some stores through a mapping were not followed by a commit of their own.
    MissedStores,
    /// Like `Committed`, but only times have changed, and they belong to the last commit.
    Touched {
        offset: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileNote {
    /// The block `at` this offset of the disk is about to be written, with the file's bytes from `offset` on.
    Placed {
        at: u64,
        offset: u64,
    },
    Freed {
        at: u64,
    },
    /// By a write past its end.
    Grew {
        from: u64,
        to: u64,
    },
    /// By truncating, making or deleting it.
    Resized {
        from: u64,
        to: u64,
    },
    /// Its names, its mode or its owner; or for a directory, its entries.
    Changed,
    /// The program has asked for these bytes to be on the disk, and unless `only_data`, for the rest of the inode.
    Synced {
        start: u64,
        end: u64,
        only_data: bool,
    },
    /// By `utimensat`.
    TimesSet,
}
