//! For `ringside crash`. A commit could come at any moment, so a recorded run makes one after every change, and
//! tells the host which file each change belongs to. None of this happens in any other run.

use abi::channel::ToHost;
use abi::disk::{FileNote, Note};
use abi::errno::Errno;
use alloc::vec;
use arch::sync::Global;

use super::{FileSystem, MOUNTED, device::Block, look, node};
use crate::{fs::Inode, host};

/// So many stores through a mapping get a commit each: between two system calls, and in the whole run.
const STORES_IN_A_ROW: u32 = 256;
const STORES_IN_ALL: u32 = 10_000;

static IS_ON: Global<bool> = Global::new(false);
static LEFT_IN_ROW: Global<u32> = Global::new(STORES_IN_A_ROW);
static LEFT_IN_ALL: Global<u32> = Global::new(STORES_IN_ALL);
/// A fault has just made a mapped page writable, so the program's next instruction is a store.
static IS_STORE_DUE: Global<bool> = Global::new(false);
/// The inode that utimensat has just changed.
static TIMES_SET: Global<Option<u32>> = Global::new(None);

pub(super) fn set_on(is_on: bool) {
    IS_ON.set(is_on);
}

pub(super) fn is_on() -> bool {
    IS_ON.get()
}

/// A thread that is at work on the disk will commit for itself, and the others may run meanwhile.
pub fn commit_before_call() {
    if is_on() && !MOUNTED.is_held() {
        commit_if_recording();
    }
}

/// For a change that was only noted, such as chmod's.
pub fn commit_if_recording() {
    if is_on() {
        LEFT_IN_ROW.set(STORES_IN_A_ROW);
        _ = look(|fs| {
            if IS_STORE_DUE.take() {
                fs.device.note(Note::MissedStores, &[]);
            }
            fs.commit_early()
        });
    }
}

/// Call it before the inode is marked as changed.
pub fn note_times_set(inode: &Inode) {
    if is_on() && *inode.volume == node::VOLUME {
        TIMES_SET.set(Some(inode.number as u32));
    }
}

/// A mapped page has become writable.
pub(super) fn expect_store() {
    if !is_on() {
        return;
    }
    if LEFT_IN_ROW.get() == 0 || LEFT_IN_ALL.get() == 0 {
        return host::send(&ToHost::Disk(Note::MissedStores), &[]);
    }
    LEFT_IN_ROW.update(|left| left - 1);
    LEFT_IN_ALL.update(|left| left - 1);
    IS_STORE_DUE.set(true);
}

/// Should the program be stopped after its next instruction, for `commit_store`?
pub fn is_store_due() -> bool {
    IS_STORE_DUE.get()
}

/// Writing the page back also makes it read-only again, so the next store faults too.
pub fn commit_store() {
    if IS_STORE_DUE.take() {
        _ = look(|fs| fs.commit_data().map(|()| fs.device.note(Note::CommittedStore, &[])));
    }
}

impl FileSystem {
    /// The five seconds could be up after any call.
    pub fn commit_early(&mut self) -> Result<(), Errno> {
        if self.early_commits > 0 && (self.cache.has_news || self.dirty_pages > 0) {
            self.early_commits -= 1;
            self.commit_data()?;
            self.device.note(Note::CommittedEarly, &[]);
        }
        Ok(())
    }

    /// The inode has been saved with new times. Those that the program chose are a change of their own. Any others
    /// belong to the change that has just been committed.
    pub fn note_times(&mut self, number: u32) -> Result<(), Errno> {
        if TIMES_SET.get() == Some(number) {
            TIMES_SET.set(None);
            self.note_file(number, FileNote::TimesSet);
            self.cache.has_news = true;
        } else if is_on() && !self.cache.has_news {
            let offset = self.inode_at(number)? / self.block_size() * self.block_size();
            let mut bytes = vec![0; self.device.block_size];
            self.cache.read_bytes(offset, &mut bytes)?;
            self.device.note(Note::Touched { offset }, &bytes);
        }
        Ok(())
    }

    pub fn note_file(&self, number: u32, note: FileNote) {
        if is_on() {
            self.device.note(Note::File(number, note), &[]);
        }
    }

    /// These are all of one page, which has this `index` in the file.
    pub fn note_places(&self, number: u32, index: u64, blocks: &[Block]) {
        for block in blocks {
            let offset = index * abi::PAGE_SIZE + block.offset as u64;
            self.note_file(number, FileNote::Placed { at: self.start_of(block.number), offset });
        }
    }

    pub fn note_transaction(&self, blocks: &[Block]) {
        for block in blocks.iter().filter(|_| is_on()) {
            let mut bytes = vec![0; self.device.block_size];
            block.frame.read(block.offset, &mut bytes);
            self.device.note(Note::Committed { offset: self.start_of(block.number) }, &bytes);
        }
    }
}
