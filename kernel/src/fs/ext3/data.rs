//! Between a file's pages, which are in the page cache, and its blocks. A page has one, two or four.
//!
//! A write gets its blocks at once, so that a full disk is an error of the call that filled it. The page goes
//! to them later. Whatever gives a file a block also makes its page dirty, or the file would show what the
//! block's last owner left.

use abi::PAGE_SIZE;
use abi::disk::{FileNote, Holding};
use abi::errno::{ENOSPC, Errno};
use alloc::{rc::Rc, vec::Vec};
use arch::frames::Frame;
use core::mem;
use core::ops::Range;

use super::FileSystem;
use super::device::Block;
use super::tree::Found;
use crate::memory::PageCache;

/// The most that one page can need: four blocks, and the pointers on both sides of a border.
pub const BLOCKS_FOR_A_PAGE: u32 = 10;
/// So many blocks are gathered before the disk is asked.
const BATCH: usize = 1024;

impl FileSystem {
    /// The frames come zeroed, which is how a hole reads.
    pub fn read_pages(&mut self, number: u32, first: u64, frames: &[Frame]) -> Result<(), Errno> {
        let mut blocks: Vec<Block> = Vec::new();
        for (index, frame) in (first..).zip(frames) {
            blocks.extend(self.blocks_of_page(number, index, frame)?);
        }
        self.device.read(Holding::Data, &blocks)?;
        // A power cut can leave bytes past the end: those of a write whose new size was never committed.
        let size = self.read_inode(number)?.size();
        if let Some(last) =
            (size / PAGE_SIZE).checked_sub(first).and_then(|last| frames.get(last as usize))
        {
            last.zero((size % PAGE_SIZE) as usize..PAGE_SIZE as usize);
        }
        Ok(())
    }

    fn blocks_of_page(
        &mut self,
        number: u32,
        index: u64,
        frame: &Frame,
    ) -> Result<Vec<Block>, Errno> {
        let mut blocks = Vec::new();
        for offset in (0..PAGE_SIZE).step_by(self.block_size() as usize) {
            if let Found::Block(block) =
                self.find_block(number, (index * PAGE_SIZE + offset) / self.block_size())?
            {
                blocks.push(Block { number: block, frame: frame.clone(), offset: offset as usize });
            }
        }
        Ok(blocks)
    }

    /// Sends every dirty page to the disk, and asks for no flush.
    pub fn write_pages(&mut self) -> Result<(), Errno> {
        let mut blocks: Vec<Block> = Vec::new();
        for (number, pages) in mem::take(&mut self.dirty) {
            pages.recall_lent_pages(0..u64::MAX);
            while let Some((index, frame)) = pages.take_dirty_page() {
                // Damage to one file must not keep the others from the disk.
                let of_page = self.blocks_of_page(number, index, &frame).unwrap_or_default();
                self.note_places(number, index, &of_page);
                blocks.extend(of_page);
                if blocks.len() >= BATCH {
                    self.write_data(mem::take(&mut blocks))?;
                }
            }
        }
        self.write_data(blocks)?;
        (self.dirty_pages, self.has_overwritten) = (0, false);
        Ok(())
    }

    fn write_data(&mut self, blocks: Vec<Block>) -> Result<(), Errno> {
        let (new, old): (Vec<Block>, Vec<Block>) =
            blocks.into_iter().partition(|block| self.fresh.contains(&block.number));
        self.device
            .write(if self.has_overwritten { Holding::Overwrite } else { Holding::Append }, &old)?;
        self.device.write(Holding::Data, &new)
    }

    /// The bytes lie within `page`. Returns how many there was room for.
    pub fn write(
        &mut self,
        number: u32,
        pages: &Rc<PageCache>,
        page: Frame,
        offset: u64,
        bytes: &[u8],
    ) -> Result<usize, Errno> {
        let index = offset / PAGE_SIZE;
        self.has_overwritten |= offset < pages.size();
        let end = self.give_blocks(number, offset..offset + bytes.len() as u64)?;
        if end > pages.size() {
            self.note_file(number, FileNote::Grew { from: pages.size(), to: end });
            self.set_size(number, pages, end)?;
        }
        // A fault may have put another frame there, while we waited for the lock.
        let page = pages.add_page(index, page);
        page.write((offset % PAGE_SIZE) as usize, &bytes[..(end - offset) as usize]);
        self.mark_dirty(number, pages, index);
        Ok((end - offset) as usize)
    }

    /// Gives a page that is in memory all its blocks, as far as the end of the file.
    pub fn fill_page(
        &mut self,
        number: u32,
        pages: &Rc<PageCache>,
        index: u64,
    ) -> Result<(), Errno> {
        let bytes = index * PAGE_SIZE..pages.size().min((index + 1) * PAGE_SIZE);
        let end = self.give_blocks(number, bytes.clone())?;
        self.has_overwritten = true;
        self.mark_dirty(number, pages, index);
        if end < bytes.end { Err(ENOSPC) } else { Ok(()) }
    }

    /// Returns how far it got, or an error if that was nowhere.
    fn give_blocks(&mut self, number: u32, bytes: Range<u64>) -> Result<u64, Errno> {
        let mut done = bytes.start;
        while done < bytes.end {
            match self.give_block(number, done / self.block_size()) {
                Ok(_) => done = bytes.end.min((done + 1).next_multiple_of(self.block_size())),
                Err(errno) if done == bytes.start => return Err(errno),
                Err(_) => break,
            }
        }
        Ok(done)
    }

    /// The caller holds the page in which the file ends, before or after, whichever comes first.
    pub fn truncate(&mut self, number: u32, pages: &Rc<PageCache>, size: u64) -> Result<(), Errno> {
        let old_size = pages.size();
        self.has_overwritten |= size < old_size;
        self.note_file(number, FileNote::Resized { from: old_size, to: size });
        self.set_size(number, pages, size)?;
        // The zeros past the end have to be on the disk too.
        self.mark_edge_dirty(number, pages, size.min(old_size));
        if size >= old_size {
            return Ok(());
        }
        if self.orphans.contains(&number) {
            return self.free_blocks(number, size.div_ceil(self.block_size())..u64::MAX);
        }
        self.add_orphan(number)?;
        self.finish_orphan(number)
    }

    /// The caller holds the pages at both ends, which keep their blocks.
    pub fn punch_hole(
        &mut self,
        number: u32,
        pages: &Rc<PageCache>,
        bytes: Range<u64>,
    ) -> Result<(), Errno> {
        // There may be a commit before all the blocks are free, so each must have been written.
        self.write_pages()?;
        pages.clear(bytes.clone());
        self.has_overwritten = true;
        self.mark_edge_dirty(number, pages, bytes.start);
        self.mark_edge_dirty(number, pages, bytes.end);
        let per_page = PAGE_SIZE / self.block_size();
        self.free_blocks(
            number,
            bytes.start.div_ceil(PAGE_SIZE) * per_page..bytes.end / PAGE_SIZE * per_page,
        )
    }

    fn set_size(&mut self, number: u32, pages: &PageCache, size: u64) -> Result<(), Errno> {
        // A program that has the last page mapped could now store into more of it than has blocks.
        let last = pages.size() / PAGE_SIZE;
        pages.recall_lent_pages(last..last + 1);
        pages.set_size(size);
        self.update_inode(number, |inode| {
            (inode.size, inode.size_high) = (size as u32, (size >> 32) as u32)
        })
    }

    /// If `offset` is in the middle of a page.
    pub fn mark_edge_dirty(&mut self, number: u32, pages: &Rc<PageCache>, offset: u64) {
        if !offset.is_multiple_of(PAGE_SIZE) && pages.page_in_memory(offset / PAGE_SIZE).is_some() {
            self.mark_dirty(number, pages, offset / PAGE_SIZE);
        }
    }

    fn mark_dirty(&mut self, number: u32, pages: &Rc<PageCache>, index: u64) {
        self.dirty_pages += pages.mark_dirty(index) as u64;
        self.dirty.entry(number).or_insert_with(|| pages.clone());
    }
}
