//! When changes go to the disk. They gather in memory, as one transaction, until somebody asks for them,
//! five seconds pass, or there are too many.

use abi::clock::NANOS_PER_SECOND;
use abi::disk::{FileNote, Note};
use abi::errno::Errno;
use arch::sync::Global;
use arch::{clock, frames};
use core::ops::Range;

use super::data::BLOCKS_FOR_A_PAGE;
use super::{FileSystem, cache, journal, look, node, recording};
use crate::sched::{self, WaitQueue, seeded};

const DELAY: u64 = 5 * NANOS_PER_SECOND;
/// No one step of a call changes more blocks.
const BLOCKS_FOR_A_STEP: usize = 40;

static HAS_CHANGED: Global<bool> = Global::new(false);
static WRITER_WAITS: WaitQueue = WaitQueue::new();

/// `sync`, and the writer's five seconds.
pub fn sync(only_data: bool) -> Result<(), Errno> {
    look(|fs| fs.sync(only_data).map(|()| fs.device.note(Note::SyncedAll, &[])))
}

/// fsync, fdatasync and msync. There is only one transaction, so it takes every other file's changes with it.
/// Linux's ext4 does not, and so `ringside crash` is told how little was asked for.
pub fn sync_file(number: u32, bytes: Range<u64>, only_data: bool) -> Result<(), Errno> {
    let asked = FileNote::Synced { start: bytes.start, end: bytes.end, only_data };
    look(|fs| fs.sync(only_data).map(|()| fs.note_file(number, asked)))
}

impl FileSystem {
    pub fn sync(&mut self, only_data: bool) -> Result<(), Errno> {
        if only_data { self.commit_data() } else { self.commit() }?;
        self.settle();
        Ok(())
    }

    /// The data goes first, and is not in the journal. So no committed inode points at a block that has yet
    /// to be written. That is what Linux calls "ordered".
    pub fn commit(&mut self) -> Result<(), Errno> {
        self.write_pages()?;
        self.fresh.clear();
        let blocks = self.cache.take_changed();
        if blocks.is_empty() {
            return self.device.flush();
        }
        self.note_transaction(&blocks);
        self.journal.commit(&blocks)?;
        // Only now does the cache hold just what is committed. A stale copy has to be out of the log before
        // its block is used again, or recovery would write it over the new owner's bytes.
        if self.cache.has_stale_copy
            || self.cache.logged.len() > cache::FRAMES / 2
            || !self.journal.has_room()
        {
            self.journal.checkpoint(&self.cache.take_logged())?;
        }
        Ok(())
    }

    /// If bytes were only written over, no more than times have changed, and those can wait.
    pub fn commit_data(&mut self) -> Result<(), Errno> {
        if self.cache.has_news {
            self.commit()
        } else {
            self.write_pages().and_then(|()| self.device.flush())
        }
    }

    /// After a commit, the blocks that it freed can be given out.
    pub fn settle(&mut self) {
        self.next_block = self.next_block.min(self.freed.first().copied().unwrap_or(u32::MAX));
        self.freed.clear();
        self.device.note(Note::Settled, &[]);
    }

    /// Comes before each step that changes anything, at a moment when the file system is whole.
    pub fn make_room(&mut self) -> Result<(), Errno> {
        self.device.check()?;
        wake_writer();
        let needs_the_freed =
            !self.freed.is_empty() && self.blocks_to_give() < 2 * BLOCKS_FOR_A_PAGE;
        if self.cache.changed.len() + BLOCKS_FOR_A_STEP > journal::MOST_BLOCKS
            || (self.fresh.len() + self.freed.len()) as u64 > frames::total_pages()
            || needs_the_freed
        {
            self.commit()?;
            self.settle();
        } else if self.dirty_pages > frames::total_pages() / 16 {
            self.write_pages()?;
        }
        Ok(())
    }
}

pub fn wake_writer() {
    if !HAS_CHANGED.replace(true) {
        WRITER_WAITS.wake_all();
    }
}

/// Makes dirty pages clean, so that they can be evicted.
pub fn write_back() {
    _ = look(FileSystem::write_pages);
}

/// Not in a run that must repeat exactly: the writer's five seconds would be up at a different instruction each time.
pub fn needs_writer() -> bool {
    !recording::is_on() && !seeded::is_on()
}

/// What the writer does. It is a kernel thread.
pub fn write_now_and_then() {
    loop {
        while !HAS_CHANGED.get() {
            WRITER_WAITS.wait_through_signals();
        }
        let time = clock::after(DELAY);
        while sched::sleep(Some(time)).is_ok() {}
        _ = sync(false); // a failure lasts, so the next fsync reports it
        HAS_CHANGED.set(node::has_notes());
    }
}
