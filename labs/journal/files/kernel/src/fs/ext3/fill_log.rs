//! A system call that only this project has. It fills the log until `has_room` is about to say no, commits
//! the largest transaction there, and then recovers the log as if the power had been cut.
//!
//! It writes over the last blocks of the disk, so it is only for a new one.

use abi::disk::Holding;
use abi::errno::{EINVAL, Errno};
use alloc::{vec, vec::Vec};
use arch::frames::Frame;

use super::device::Block;
use super::journal::{Journal, MOST_BLOCKS};
use super::{FileSystem, look};

/// A log that is never full gets so many transactions of each size.
const MOST_TRIES: usize = 60;

/// Returns how many blocks were lost. The size of the first transaction shifts all the others in the log.
pub fn sys_fill_log(first_blocks: usize) -> Result<u64, Errno> {
    if !(1..=MOST_BLOCKS).contains(&first_blocks) {
        return Err(EINVAL);
    }
    look(|fs| {
        fs.commit()?;
        fs.journal.checkpoint(&fs.cache.take_logged())?;
        // Find the longest list of transactions after which there is still room: large ones, and then small ones.
        let mut sizes: Vec<usize> = vec![first_blocks];
        for size in [100, 1] {
            fs.start_again(&sizes)?;
            for _ in 0..MOST_TRIES.min(2000 / size) {
                fs.commit_marked(size, 0)?;
                if !fs.journal.has_room() {
                    break;
                }
                sizes.push(size);
            }
        }
        let mark = 1000 + first_blocks as u32;
        fs.start_again(&sizes)?;
        if !fs.journal.has_room() {
            fs.journal.checkpoint(&[])?;
        }
        fs.commit_marked(MOST_BLOCKS, mark)?;

        fs.open_journal_again()?;
        fs.journal.recover()?;
        fs.open_journal_again()?;
        fs.journal.begin()?;
        fs.count_unmarked(mark)
    })
}

impl FileSystem {
    /// Empties the log, and commits transactions of these sizes.
    fn start_again(&mut self, sizes: &[usize]) -> Result<(), Errno> {
        self.journal.checkpoint(&[])?;
        for size in sizes {
            if !self.journal.has_room() {
                self.journal.checkpoint(&[])?;
            }
            self.commit_marked(*size, 0)?;
        }
        Ok(())
    }

    /// The last `count` blocks of the disk, each of which starts with `mark`.
    fn commit_marked(&mut self, count: usize, mark: u32) -> Result<(), Errno> {
        let (frame, end) = (Frame::zeroed()?, self.superblock.blocks);
        frame.write(0, &mark.to_le_bytes());
        let blocks: Vec<Block> = (end - count as u32..end).map(|home| Block::new(home, &frame)).collect();
        self.journal.commit(&blocks)
    }

    fn count_unmarked(&self, mark: u32) -> Result<u64, Errno> {
        let (frame, end, mut count) = (Frame::zeroed()?, self.superblock.blocks, 0);
        for home in end - MOST_BLOCKS as u32..end {
            let mut start = [0; 4];
            self.device.read(Holding::Metadata, &[Block::new(home, &frame)])?;
            frame.read(0, &mut start);
            count += (start != mark.to_le_bytes()) as u64;
        }
        Ok(count)
    }

    /// All that the journal had in memory is forgotten, as at a power cut.
    fn open_journal_again(&mut self) -> Result<(), Errno> {
        self.journal = Journal::new(self.device.clone())?;
        self.find_journal_again()
    }
}
