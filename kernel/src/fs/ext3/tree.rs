//! From a place in a file to a block of the disk. An inode has 15 pointers: 12 to blocks of data, one to a
//! block of pointers, one to a block of pointers to such blocks, and one that goes three deep.

use abi::disk::FileNote;
use abi::errno::{EFBIG, ENOSPC, Errno};
use abi::ext3::{DIRECT, DiskInode};
use core::mem::offset_of;
use core::ops::Range;

use super::FileSystem;
use crate::host;

const POINTER_SIZE: u64 = 4;

/// A pointer, and the part of a file that it leads to.
#[derive(Clone, Copy)]
struct Branch {
    /// Where the pointer is on the disk: in the inode, or in a block of pointers.
    at: u64,
    /// How many blocks of pointers lie between it and the data.
    depth: u32,
    /// It leads to so many of the file's blocks, from `first` on.
    first: u64,
    span: u64,
}

pub enum Found {
    Block(u32),
    /// At least so many blocks long.
    Hole(u64),
}

impl FileSystem {
    /// `index` counts the file's blocks.
    pub fn find_block(&mut self, number: u32, index: u64) -> Result<Found, Errno> {
        let mut branch = self.top_branch(number, index)?;
        loop {
            match self.follow(branch)? {
                None => return Ok(Found::Hole(branch.first + branch.span - index)),
                Some(block) if branch.depth == 0 => return Ok(Found::Block(block)),
                Some(block) => branch = self.branch_below(branch, block, index),
            }
        }
    }

    /// The same, but it fills a hole. A new block still holds whatever its last owner left.
    pub fn give_block(&mut self, number: u32, index: u64) -> Result<u32, Errno> {
        let mut branch = self.top_branch(number, index)?;
        loop {
            let block = match self.follow(branch)? {
                Some(block) => block,
                None => self.sprout(number, branch)?,
            };
            if branch.depth == 0 {
                return Ok(block);
            }
            branch = self.branch_below(branch, block, index);
        }
    }

    fn sprout(&mut self, number: u32, branch: Branch) -> Result<u32, Errno> {
        if self.blocks_to_give() <= branch.depth {
            return Err(ENOSPC);
        }
        let block = self.allocate_block()?;
        if branch.depth > 0 {
            self.cache.clear(block)?;
        }
        self.cache.write(branch.at, &block)?;
        self.count_sectors(number, 1).map(|()| block)
    }

    /// Makes a hole of these. There may be a commit after any block, so each step leaves the file whole.
    pub fn free_blocks(&mut self, number: u32, range: Range<u64>) -> Result<(), Errno> {
        let mut index = range.start;
        while index < range.end.min(self.most_blocks()) {
            let branch = self.top_branch(number, index)?;
            self.prune(number, branch, &range)?;
            index = branch.first + branch.span;
        }
        Ok(())
    }

    fn prune(&mut self, number: u32, branch: Branch, range: &Range<u64>) -> Result<(), Errno> {
        let Some(block) = self.follow(branch)? else { return Ok(()) };
        if branch.depth > 0 {
            host::heartbeat();
            let mut is_bare = true;
            for index in (branch.first..branch.first + branch.span)
                .step_by((branch.span / self.pointers_per_block()) as usize)
            {
                let below = self.branch_below(branch, block, index);
                if below.first < range.end && below.first + below.span > range.start {
                    self.prune(number, below, range)?;
                }
                is_bare = is_bare && self.follow(below)?.is_none();
            }
            if !is_bare {
                return Ok(());
            }
        }
        self.make_room()?;
        self.cache.write(branch.at, &0u32)?;
        self.free_block(block)?;
        self.note_file(number, FileNote::Freed { at: self.start_of(block) });
        self.count_sectors(number, -1)
    }

    fn follow(&mut self, branch: Branch) -> Result<Option<u32>, Errno> {
        match self.cache.read(branch.at)? {
            0 => Ok(None),
            block => self.check_block(block).map(Some),
        }
    }

    /// Which of the inode's own pointers leads to this block.
    fn top_branch(&self, number: u32, index: u64) -> Result<Branch, Errno> {
        let pointers = self.inode_at(number)? + offset_of!(DiskInode, pointers) as u64;
        if index < DIRECT as u64 {
            return Ok(Branch {
                at: pointers + index * POINTER_SIZE,
                depth: 0,
                first: index,
                span: 1,
            });
        }
        let (mut at, mut first) = (pointers + DIRECT as u64 * POINTER_SIZE, DIRECT as u64);
        for depth in 1..=3 {
            let span = self.pointers_per_block().pow(depth);
            if index < first + span {
                return Ok(Branch { at, depth, first, span });
            }
            (at, first) = (at + POINTER_SIZE, first + span);
        }
        Err(EFBIG)
    }

    /// `block` is what `above` points at.
    fn branch_below(&self, above: Branch, block: u32, index: u64) -> Branch {
        let span = above.span / self.pointers_per_block();
        let pointer = (index - above.first) / span;
        Branch {
            at: self.start_of(block) + pointer * POINTER_SIZE,
            depth: above.depth - 1,
            first: above.first + pointer * span,
            span,
        }
    }

    fn count_sectors(&mut self, number: u32, blocks: i32) -> Result<(), Errno> {
        let change = blocks * self.block_size() as i32 / 512;
        self.update_inode(number, |inode| {
            inode.sectors = inode.sectors.saturating_add_signed(change)
        })
    }

    fn pointers_per_block(&self) -> u64 {
        self.block_size() / POINTER_SIZE
    }

    fn most_blocks(&self) -> u64 {
        DIRECT as u64 + (1..=3).map(|depth| self.pointers_per_block().pow(depth)).sum::<u64>()
    }

    /// The tree sets one limit, and the 32 bits that count a file's sectors set another.
    pub fn largest_file(&self) -> u64 {
        (self.most_blocks() * self.block_size()).min((1 << 41) - (1 << 32))
    }
}
