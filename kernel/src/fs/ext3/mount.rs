//! The start and the end. A disk is written to only when it has passed every check.

use abi::clock::NANOS_PER_SECOND;
use abi::disk::{Holding, Mount, Note};
use abi::errno::{ENOMEM, EUCLEAN, Errno};
use abi::ext3::*;
use alloc::{collections::BTreeMap, rc::Rc, vec::Vec};
use arch::{clock, frames::Frame, heap, sync::Lock};
use zerocopy::{FromZeros, IntoBytes};

use super::cache::Cache;
use super::device::{Block, Device};
use super::journal::Journal;
use super::tree::Found;
use super::{FileSystem, IS_DAMAGED, MOUNTED, damaged, node, recording};
use crate::fs::{Inode, User};

static FOLDER: Lock<Option<Vec<u8>>> = Lock::new(None);

pub fn folder() -> Option<Vec<u8>> {
    FOLDER.lock().clone()
}

/// Returns the top folder, or why not.
pub fn mount(mount: &Mount, user: User) -> Result<Rc<Inode>, &'static str> {
    let mut mounted = MOUNTED.lock();
    *mounted = None;
    node::forget_notes();
    IS_DAMAGED.set(false);
    recording::set_on(mount.early_commits > 0);
    let mut fs = open(mount, user)?;
    if fs.journal.needs_recovery() {
        fs.journal.recover().map_err(|errno| explain(errno, "its journal is damaged"))?;
        // Any block may be another now, the superblock too.
        drop(fs);
        fs = open(mount, user)?;
    }
    let top = fs.top().map_err(|errno| explain(errno, "its top folder is damaged"))?;
    fs.read_orphans().map_err(|errno| explain(errno, "its list of orphans is damaged"))?;
    fs.begin().map_err(|errno| explain(errno, "a file that was being deleted is damaged"))?;
    fs.early_commits = mount.early_commits;
    *mounted = Some(fs);
    *FOLDER.lock() = Some(mount.folder.clone());
    Ok(top)
}

fn explain(errno: Errno, damage: &'static str) -> &'static str {
    match errno {
        ENOMEM => "there is too little memory for it",
        _ if IS_DAMAGED.get() => damage,
        _ => "it could not be read or written",
    }
}

fn open(mount: &Mount, user: User) -> Result<FileSystem, &'static str> {
    let superblock = read_superblock().map_err(|_| "it holds no ext3 file system")?;
    superblock.check()?;
    let device = Rc::new(Device::new(superblock.block_size(), mount.is_recorded));
    if device.blocks() < superblock.blocks as u64 {
        return Err("it is damaged: the file is shorter than its file system");
    }
    let cache = Cache::new(device.clone()).map_err(|errno| explain(errno, ""))?;
    let journal = Journal::new(device.clone()).map_err(|errno| explain(errno, ""))?;
    let (next_block, next_inode) = (superblock.first_block, superblock.first_inode);
    let (groups, fresh, freed, orphans, nodes, indexes, dirty) = Default::default();
    let mut fs = FileSystem {
        device,
        journal,
        cache,
        superblock,
        groups,
        next_block,
        next_inode,
        fresh,
        freed,
        orphans,
        nodes,
        indexes,
        dirty,
        dirty_pages: 0,
        rewritten: BTreeMap::new(),
        has_overwritten: false,
        top_owner: user,
        user,
        early_commits: 0,
    };
    fs.read_groups().map_err(|errno| explain(errno, "its group descriptors are damaged"))?;
    fs.find_journal().map_err(|errno| explain(errno, "its journal is damaged"))?;
    Ok(fs)
}

fn read_superblock() -> Result<Superblock, Errno> {
    let (frame, mut superblock) = (Frame::zeroed()?, Superblock::new_zeroed());
    Device::new(SUPERBLOCK_AT as usize, false).read(Holding::Metadata, &[Block::new(1, &frame)])?;
    frame.read(0, superblock.as_mut_bytes());
    Ok(superblock)
}

/// Leaves the disk as e2fsck likes to find one.
pub fn unmount() -> Result<(), Errno> {
    let mut mounted = MOUNTED.lock();
    let Some(mut fs) = mounted.take() else { return Ok(()) };
    fs.catch_up();
    _ = fs.finish_orphans();
    fs.commit()?;
    fs.journal.checkpoint(&fs.cache.take_logged())?;
    fs.journal.end()?;
    fs.superblock.incompatible &= !NEEDS_RECOVERY;
    fs.superblock.state |= if IS_DAMAGED.get() { HAS_ERRORS } else { 0 };
    fs.write_superblock_in_place()?;
    fs.device.note(Note::Settled, &[]);
    if IS_DAMAGED.get() { Err(EUCLEAN) } else { Ok(()) }
}

impl FileSystem {
    fn read_groups(&mut self) -> Result<(), Errno> {
        heap::make_room(&mut self.groups, self.superblock.groups() as usize)?;
        let (mut free_blocks, mut free_inodes) = (0, 0);
        for group in 0..self.superblock.groups() {
            let descriptor: Group = self.cache.read(self.superblock.descriptor_at(group))?;
            if !self.superblock.is_sound(group, &descriptor) {
                return Err(damaged());
            }
            free_blocks += descriptor.free_blocks as u32;
            free_inodes += descriptor.free_inodes as u32;
            self.groups.push(descriptor);
        }
        (self.superblock.free_blocks, self.superblock.free_inodes) = (free_blocks, free_inodes);
        Ok(())
    }

    /// It is a file with no name.
    fn find_journal(&mut self) -> Result<(), Errno> {
        let (number, mut places) = (self.superblock.journal_inode, Vec::new());
        let blocks = self.read_inode(number)?.size() / self.block_size();
        if blocks > self.superblock.blocks as u64 {
            return Err(damaged());
        }
        heap::make_room(&mut places, blocks as usize)?;
        for index in 0..blocks {
            let Found::Block(block) = self.find_block(number, index)? else {
                return Err(damaged());
            };
            places.push(block);
        }
        self.journal.open(places)
    }

    fn begin(&mut self) -> Result<(), Errno> {
        self.superblock.incompatible |= NEEDS_RECOVERY;
        self.superblock.read_only_compatible |= LARGE_FILES;
        self.superblock.mounts = self.superblock.mounts.wrapping_add(1);
        self.superblock.mounted_at = (clock::real_date() / NANOS_PER_SECOND) as u32;
        self.write_superblock_in_place()?;
        self.journal.begin()?;
        _ = self.finish_orphans();
        self.commit()?;
        self.settle();
        Ok(())
    }

    fn finish_orphans(&mut self) -> Result<(), Errno> {
        while let Some(&number) = self.orphans.last() {
            self.finish_orphan(number)?;
        }
        Ok(())
    }

    /// Past the journal, since this is what says whether to look there. Nothing else may be waiting.
    fn write_superblock_in_place(&mut self) -> Result<(), Errno> {
        self.superblock.written_at = (clock::real_date() / NANOS_PER_SECOND) as u32;
        self.cache.write(SUPERBLOCK_AT, &self.superblock)?;
        self.cache.take_changed();
        self.device.write(Holding::Metadata, &self.cache.take_logged())?;
        self.device.flush()
    }
}
