//! ext3: files on a disk, which a power cut leaves whole. abi/src/ext3.rs has the layout.
//!
//! | from the bottom up |                                                     |
//! |--------------------|-----------------------------------------------------|
//! | device.rs          | reads, writes and flushes blocks, and sleeps        |
//! | journal.rs         | writes several blocks so that all arrive, or none   |
//! | cache.rs           | the metadata that is in memory, and what has changed |
//! | bitmap.rs          | finds free blocks and inodes                        |
//! | inode.rs           | makes and deletes inodes                            |
//! | attributes.rs      | an inode's mode, owner and times                    |
//! | tree.rs            | from a place in a file to a block of the disk       |
//! | directory.rs       | from a name to an inode                             |
//! | data.rs            | between a file's pages and its blocks               |
//! | commit.rs          | when all that goes to the disk, and in what order   |
//! | node.rs, file.rs   | what the rest of the kernel sees                    |
//! | mount.rs           | the start and the end                               |
//! | recording.rs       | what `ringside crash` needs besides                 |
//!
//! One lock guards it all, and is held while the disk works. It is never held during a user copy, whose
//! page fault may need it.

mod attributes;
mod bitmap;
mod cache;
mod commit;
mod data;
mod device;
mod directory;
mod file;
mod inode;
mod journal;
mod mount;
mod node;
mod recording;
#[cfg(test)]
mod tests;
mod tree;

use abi::errno::{EIO, Errno};
use abi::ext3::{Group, Superblock};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use arch::sync::Global;

pub use commit::{needs_writer, sync, write_back, write_now_and_then};
pub use device::{attach, disk_interrupt, is_disk_busy};
pub use mount::{folder, mount, unmount};
pub use recording::{
    commit_before_call, commit_if_recording, commit_store, is_store_due, note_times_set,
};

use super::{Inode, User};
use crate::{memory::PageCache, sched::SleepLock};

static MOUNTED: SleepLock<Option<FileSystem>> = SleepLock::new(None);
static IS_DAMAGED: Global<bool> = Global::new(false);

struct FileSystem {
    device: Rc<device::Device>,
    journal: journal::Journal,
    cache: cache::Cache,
    superblock: Superblock,
    groups: Vec<Group>,

    /// None below these is free.
    next_block: u32,
    next_inode: u32,
    /// The blocks that have been taken since the last commit, and those that have been given back.
    fresh: BTreeSet<u32>,
    freed: BTreeSet<u32>,
    /// The disk's list of them, with its head last.
    orphans: Vec<u32>,

    // These three are by inode number.
    nodes: BTreeMap<u32, Weak<Inode>>,
    indexes: BTreeMap<u32, directory::Index>,
    dirty: BTreeMap<u32, Rc<PageCache>>,
    dirty_pages: u64,
    /// A bitmap of the inodes that this run has made or written, 64 to an entry.
    rewritten: BTreeMap<u32, u64>,
    /// If not, whatever is dirty was only added at a file's end.
    has_overwritten: bool,

    /// Whatever the owner of the top folder has is shown as the program's user's.
    top_owner: User,
    user: User,
    early_commits: u32,
}

/// Does some work under the lock.
fn look<T>(work: impl FnOnce(&mut FileSystem) -> Result<T, Errno>) -> Result<T, Errno> {
    let mut mounted = MOUNTED.lock();
    let fs = mounted.as_mut().ok_or(EIO)?;
    fs.catch_up();
    work(fs)
}

/// All that `work` changes goes into one transaction, unless it calls `make_room` itself.
fn change<T>(work: impl FnOnce(&mut FileSystem) -> Result<T, Errno>) -> Result<T, Errno> {
    look(|fs| {
        fs.make_room()?;
        let answer = work(fs)?;
        fs.commit_early().map(|()| answer)
    })
}

/// For what no correct file system has in it. The disk will be marked as needing e2fsck.
fn damaged() -> Errno {
    IS_DAMAGED.set(true);
    EIO
}
