//! What a run changed in each file, and by which sync each change was sure to be on the disk.
//!
//! The recorded run commits after every change. A "point" is one of those commits, counted from the mount's.

use abi::disk::FileNote;
use std::collections::HashMap;

/// One of a series, in which the earlier are on the disk if a later one is.
#[derive(Clone, Copy)]
pub struct Change {
    pub point: usize,
    /// An index in `Log::moments`.
    pub moment: usize,
    /// An index in `History::syncs`.
    pub durable_at: usize,
}

const NOT_YET: usize = usize::MAX;

pub struct SizeChange {
    pub change: Change,
    pub from: u64,
    pub to: u64,
    /// How many of the file's size changes there are, up to and with its latest truncation.
    pub truncated: usize,
}

/// One block of one file, from when the file gets it until it is freed.
pub struct Block {
    pub inode: u32,
    /// Where it is on the disk, and in the file.
    pub at: u64,
    pub offset: u64,
    /// The points at which it was allocated and freed, if the run did that.
    pub allocated: Option<usize>,
    pub freed: Option<usize>,
    pub versions: Vec<Version>,
}

pub struct Version {
    pub change: Change,
    /// An index in `Log::writes`.
    pub write: usize,
    /// The offset in the file of the first byte in which it differs from the version before.
    pub differs_at: u64,
}

pub struct Sync {
    pub point: usize,
    pub moment: usize,
}

#[derive(Default)]
pub struct File {
    pub sizes: Vec<SizeChange>,
    /// Indexes in `History::blocks`.
    unsynced: Vec<usize>,
    /// The points of the latest metadata that fsync waits for, and that fdatasync does.
    changed: usize,
    data_moved: usize,
}

#[derive(Default)]
pub struct History {
    /// How many of the log's writes had been made at each point.
    pub points: Vec<usize>,
    /// Changes to names and permissions, and truncations. The journal keeps them in order.
    pub metadata: Vec<Change>,
    /// The points of those among them that set a time, as `touch` does.
    times_set: Vec<usize>,
    /// By inode number.
    pub files: HashMap<u32, File>,
    pub blocks: Vec<Block>,
    /// Only those that had something to wait for.
    pub syncs: Vec<Sync>,
    /// By offset on the disk: the file and the offset that the next write there is for, and the block that is there.
    places: HashMap<u64, (u32, u64)>,
    in_use: HashMap<u64, usize>,
}

impl History {
    fn change(&self, moment: usize) -> Change {
        Change { point: self.points.len(), moment, durable_at: NOT_YET }
    }

    pub fn add_note(&mut self, inode: u32, note: FileNote, moment: usize) {
        let change = self.change(moment);
        // The mount's own work is part of the state that the program starts from.
        if change.point == 0 {
            return;
        }
        let file = self.files.entry(inode).or_default();
        match note {
            FileNote::Placed { at, offset } => {
                self.places.insert(at, (inode, offset));
                return;
            }
            FileNote::Synced { start, end, only_data } => {
                return self.sync(&[inode], start..end, only_data, moment);
            }
            FileNote::Grew { from, to } => {
                let truncated = file.sizes.last().map_or(0, |last| last.truncated);
                return file.sizes.push(SizeChange { change, from, to, truncated });
            }
            FileNote::Resized { from, to } => {
                let truncated = file.sizes.len() + 1;
                file.sizes.push(SizeChange { change, from, to, truncated });
                file.data_moved = change.point;
            }
            FileNote::Freed { at } => {
                if let Some(index) = self.in_use.remove(&at) {
                    self.blocks[index].freed = Some(change.point);
                }
                file.data_moved = change.point;
            }
            FileNote::TimesSet => self.times_set.push(change.point),
            FileNote::Changed => {}
        }
        file.changed = change.point;
        if self.metadata.last().is_none_or(|last| last.point != change.point) {
            self.metadata.push(change);
        }
    }

    /// How many times the program had set a file's time, in a state that has this `prefix` of the log's writes.
    pub fn times_set_in(&self, prefix: usize) -> usize {
        self.times_set
            .partition_point(|point| self.points.get(*point).is_some_and(|it| *it <= prefix))
    }

    /// Is this a block of a file, that the run has not written before?
    pub fn is_first_write(&self, at: u64) -> bool {
        !self.in_use.contains_key(&at)
    }

    /// For a write of a file's bytes. `differs_at` counts from the start of the block.
    pub fn add_write(
        &mut self,
        at: u64,
        write: usize,
        is_fresh: bool,
        differs_at: Option<usize>,
        moment: usize,
    ) {
        let change = self.change(moment);
        let Some((inode, offset)) = self.places.remove(&at) else { return };
        let index = *self.in_use.entry(at).or_insert_with(|| {
            let allocated = is_fresh.then_some(change.point);
            self.blocks.push(Block {
                inode,
                at,
                offset,
                allocated,
                freed: None,
                versions: Vec::new(),
            });
            self.blocks.len() - 1
        });
        let Some(differs_at) = differs_at else { return };
        let versions = &mut self.blocks[index].versions;
        if versions.last().is_none_or(|last| last.change.durable_at != NOT_YET) {
            self.files.entry(inode).or_default().unsynced.push(index);
        }
        versions.push(Version { change, write, differs_at: offset + differs_at as u64 });
    }

    /// `sync`, and the end of the run.
    pub fn sync_all(&mut self, moment: usize) {
        let all: Vec<u32> = self.files.keys().copied().collect();
        self.sync(&all, 0..u64::MAX, false, moment);
    }

    /// Makes durable these bytes of these files, and as much of the journal as it takes to find them.
    fn sync(
        &mut self,
        inodes: &[u32],
        bytes: std::ops::Range<u64>,
        only_data: bool,
        moment: usize,
    ) {
        let (number, mut needed, mut has_waited) = (self.syncs.len(), 0, false);
        let mut make_durable = |change: &mut Change| {
            let is_new = change.durable_at == NOT_YET;
            if is_new {
                (change.durable_at, has_waited) = (number, true);
            }
            is_new
        };
        for inode in inodes {
            let Some(file) = self.files.get_mut(inode) else { continue };
            needed = needed.max(if only_data { file.data_moved } else { file.changed });
            // The page cache writes whole pages.
            let start = bytes.start - bytes.start % abi::PAGE_SIZE;
            let end = bytes.end.checked_next_multiple_of(abi::PAGE_SIZE).unwrap_or(u64::MAX);
            file.unsynced.retain(|index| {
                let block = &mut self.blocks[*index];
                let is_named = (start..end).contains(&block.offset);
                if is_named {
                    _ = block.versions.iter_mut().rev().all(|it| make_durable(&mut it.change));
                    needed = needed.max(block.allocated.unwrap_or(0));
                }
                !is_named
            });
            let is_later =
                |size: &&mut SizeChange| size.from >= end && size.change.point > file.data_moved;
            for size in file.sizes.iter_mut().rev().skip_while(is_later) {
                if !make_durable(&mut size.change) {
                    break;
                }
                needed = needed.max(size.change.point);
            }
        }
        let count = self.metadata.partition_point(|change| change.point <= needed);
        _ = self.metadata[..count].iter_mut().rev().all(make_durable);
        if has_waited {
            self.syncs.push(Sync { point: self.points.len() - 1, moment });
        }
    }
}
