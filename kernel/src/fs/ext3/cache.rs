//! The blocks of metadata that are in memory: inodes, bitmaps, directories and trees of pointers. A file's
//! own bytes are in the page cache instead.
//!
//! A block goes from changed, to logged, to clean. Only a clean one may be dropped.

use abi::disk::Holding;
use abi::errno::{ENOMEM, Errno};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{rc::Rc, vec::Vec};
use arch::frames::Frame;
use core::mem;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::device::{Block, Device};

/// They are set aside at the start, so that no change fails half way for want of memory.
pub const FRAMES: usize = 512;

pub struct Cache {
    device: Rc<Device>,
    frames: BTreeMap<u32, Frame>,
    spare: Vec<Frame>,
    /// The transaction that is being put together.
    pub changed: BTreeSet<u32>,
    /// The journal has these, and their homes are out of date.
    pub logged: BTreeSet<u32>,
    /// Something has changed that fdatasync has to wait for.
    pub has_news: bool,
    /// The journal has a copy of a block that has been freed since.
    pub has_stale_copy: bool,
}

impl Cache {
    pub fn new(device: Rc<Device>) -> Result<Cache, Errno> {
        let spare = (0..FRAMES).map(|_| Frame::zeroed()).collect::<Result<Vec<Frame>, Errno>>()?;
        let (frames, changed, logged) = Default::default();
        Ok(Cache { device, frames, spare, changed, logged, has_news: false, has_stale_copy: false })
    }

    /// `at` counts bytes from the start of the disk. The value must lie within one block.
    pub fn read<T: FromBytes + IntoBytes>(&mut self, at: u64) -> Result<T, Errno> {
        let mut value = T::new_zeroed();
        self.read_bytes(at, value.as_mut_bytes()).map(|()| value)
    }

    pub fn read_bytes(&mut self, at: u64, to: &mut [u8]) -> Result<(), Errno> {
        let (block, offset) = self.locate(at);
        self.frame(block).map(|frame| frame.read(offset, to))
    }

    pub fn write<T: IntoBytes + Immutable + ?Sized>(
        &mut self,
        at: u64,
        value: &T,
    ) -> Result<(), Errno> {
        let (block, offset) = self.locate(at);
        self.frame(block)?.write(offset, value.as_bytes());
        self.changed.insert(block);
        self.has_news = true;
        Ok(())
    }

    /// For a block that has just been allocated, whose old contents are not worth reading.
    pub fn clear(&mut self, block: u32) -> Result<(), Errno> {
        let frame = self.frames.remove(&block).map_or_else(|| self.take_spare(), Ok)?;
        frame.zero(0..self.device.block_size);
        self.frames.insert(block, frame);
        self.changed.insert(block);
        Ok(())
    }

    /// For a block that has been freed.
    pub fn forget(&mut self, block: u32) {
        if let Some(frame) = self.frames.remove(&block) {
            self.spare.push(frame);
            self.changed.remove(&block);
            self.has_stale_copy |= self.logged.remove(&block);
        }
    }

    /// For a commit. They count as logged from now on.
    pub fn take_changed(&mut self) -> Vec<Block> {
        let changed = mem::take(&mut self.changed);
        self.logged.extend(&changed);
        self.has_news = false;
        changed.iter().map(|block| Block::new(*block, &self.frames[block])).collect()
    }

    /// For a checkpoint. They count as clean from now on.
    pub fn take_logged(&mut self) -> Vec<Block> {
        self.has_stale_copy = false;
        mem::take(&mut self.logged)
            .iter()
            .map(|block| Block::new(*block, &self.frames[block]))
            .collect()
    }

    fn locate(&self, at: u64) -> (u32, usize) {
        let size = self.device.block_size as u64;
        ((at / size) as u32, (at % size) as usize)
    }

    fn frame(&mut self, block: u32) -> Result<Frame, Errno> {
        if let Some(frame) = self.frames.get(&block) {
            return Ok(frame.clone());
        }
        let frame = self.take_spare()?;
        self.device.read(Holding::Metadata, &[Block::new(block, &frame)])?;
        self.frames.insert(block, frame.clone());
        Ok(frame)
    }

    /// When there is none, every clean block goes. The few that are in constant use are soon back.
    fn take_spare(&mut self) -> Result<Frame, Errno> {
        self.device.check()?;
        if self.spare.is_empty() {
            let is_clean = |block: &u32, _: &mut Frame| {
                !self.changed.contains(block) && !self.logged.contains(block)
            };
            self.spare.extend(self.frames.extract_if(.., is_clean).map(|(_, frame)| frame));
        }
        self.spare.pop().ok_or(ENOMEM)
    }
}
