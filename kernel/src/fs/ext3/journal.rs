//! The journal. One change to a file system touches several blocks, and a power cut could fall between any
//! two of them. So copies go to a log first, and only then the blocks themselves to their homes:
//!
//! ```text
//! | header | descriptor | copy | copy | commit | descriptor | copy | commit | ...
//!           \__________ a transaction _______/
//! ```
//!
//! The descriptor says where each copy belongs. The one write of the commit block decides: recovery sends
//! home the copies of every transaction that has one, and ignores the rest.

use abi::disk::Holding;
use abi::errno::Errno;
use abi::ext3::journal::*;
use alloc::{collections::BTreeMap, rc::Rc, vec, vec::Vec};
use arch::{frames::Frame, heap};
use zerocopy::{FromBytes, FromZeros, IntoBytes, big_endian::U32 as Big};

use super::damaged;
use super::device::{Block, Device};

/// In one transaction. Their tags fit in the smallest descriptor.
pub const MOST_BLOCKS: usize = 120;
const UUID_SIZE: usize = 16;

pub struct Journal {
    device: Rc<Device>,
    /// Where each block of the journal is on the disk. A "position" is an index in this.
    places: Vec<u32>,
    header: Superblock,
    /// Where the next transaction goes, and its number.
    position: u32,
    transaction: u32,
    /// One block's worth of memory, set aside so that a commit never fails for want of it.
    scratch: Frame,
}

/// Where the log has a block's contents.
#[derive(Clone, Copy)]
struct Logged {
    position: u32,
    is_escaped: bool,
}

impl Journal {
    /// When this returns, the blocks will reach their homes whatever happens.
    pub fn commit(&mut self, blocks: &[Block]) -> Result<(), Errno> {
        let mut descriptor = Header::new(DESCRIPTOR, self.transaction).as_bytes().to_vec();
        let mut log = vec![Block::new(self.take_place(), &self.scratch)];
        let mut escaped: Vec<&Frame> = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let mut flags = if index > 0 { HAS_NO_UUID } else { 0 };
            flags |= if index + 1 == blocks.len() { IS_LAST } else { 0 };
            // A copy must never look like one of the journal's own blocks.
            let mut start = [0; 4];
            block.frame.read(0, &mut start);
            if start == MAGIC.to_be_bytes() {
                flags |= IS_ESCAPED;
                block.frame.zero(0..4);
                escaped.push(&block.frame);
            }
            descriptor.extend(Tag { home: block.number.into(), flags: flags.into() }.as_bytes());
            descriptor.extend(if index == 0 { &self.header.uuid[..] } else { &[] });
            log.push(Block::new(self.take_place(), &block.frame));
        }
        self.fill_scratch(&descriptor);
        self.device.write(Holding::Copies, &log)?;
        escaped.iter().for_each(|frame| frame.write(0, &MAGIC.to_be_bytes()));

        // Without this, the commit block could arrive first, and vouch for copies that are not there.
        self.device.flush()?;
        self.fill_scratch(Header::new(COMMIT, self.transaction).as_bytes());
        let commit = Block::new(self.take_place(), &self.scratch);
        self.device.write(Holding::Commit, &[commit])?;
        self.transaction = self.transaction.wrapping_add(1);
        self.device.flush()
    }

    /// For the largest transaction.
    pub fn has_room(&self) -> bool {
        self.position + MOST_BLOCKS as u32 + 2 < self.header.blocks.get()
    }

    /// Sends home all that has been committed, so that the log can be used again from its start.
    pub fn checkpoint(&mut self, blocks: &[Block]) -> Result<(), Errno> {
        self.device.write(Holding::Metadata, blocks)?;
        // The log may be forgotten only when they are safe.
        self.device.flush()?;
        self.write_header(self.header.first.get())?;
        // And written over only when it is forgotten.
        self.device.flush()
    }

    /// A cut in the middle of this does no harm: the log is unchanged, so the next try does the same.
    pub fn recover(&mut self) -> Result<(), Errno> {
        for (home, copy) in self.read_log()? {
            self.read_into_scratch(copy.position)?;
            if copy.is_escaped {
                self.scratch.write(0, &MAGIC.to_be_bytes());
            }
            self.device.write(Holding::Metadata, &[Block::new(home, &self.scratch)])?;
        }
        // What is left of the transaction that had no commit block must not pass for part of the next.
        self.transaction = self.transaction.wrapping_add(1);
        self.checkpoint(&[])
    }

    /// The newest committed copy of each block, by its home.
    fn read_log(&mut self) -> Result<BTreeMap<u32, Logged>, Errno> {
        let mut committed: BTreeMap<u32, Logged> = BTreeMap::new();
        // A None is Linux's "revoke": the block has been freed, so its earlier copies must stay put.
        let mut pending: BTreeMap<u32, Option<Logged>> = BTreeMap::new();
        self.position = self.header.start.get();
        for _ in 0..self.places.len() {
            heap::check_room(8 * self.device.block_size)?;
            let mut bytes = vec![0; self.device.block_size];
            self.read_into_scratch(self.position)?;
            self.scratch.read(0, &mut bytes);
            self.take_place();
            let (header, mut rest) = Header::read_from_prefix(&bytes).map_err(|_| damaged())?;

            if header == Header::new(DESCRIPTOR, self.transaction) {
                while let Ok((tag, after)) = Tag::read_from_prefix(rest) {
                    let flags = tag.flags.get();
                    let copy =
                        Logged { position: self.position, is_escaped: flags & IS_ESCAPED != 0 };
                    pending
                        .entry(tag.home.get())
                        .and_modify(|old| *old = old.and(Some(copy)))
                        .or_insert(Some(copy));
                    self.take_place();
                    let uuid = if flags & HAS_NO_UUID != 0 { 0 } else { UUID_SIZE };
                    rest = after.get(uuid..).filter(|_| flags & IS_LAST == 0).unwrap_or_default();
                }
            } else if header == Header::new(REVOKE, self.transaction) {
                let (end, _) = Big::read_from_prefix(rest).map_err(|_| damaged())?;
                let homes =
                    bytes.get(size_of::<Header>() + 4..end.get() as usize).ok_or_else(damaged)?;
                pending.extend(
                    homes.as_chunks().0.iter().map(|home| (u32::from_be_bytes(*home), None)),
                );
            } else if header == Header::new(COMMIT, self.transaction) {
                while let Some((home, copy)) = pending.pop_first() {
                    match copy {
                        Some(_) if home as u64 >= self.device.blocks() => return Err(damaged()),
                        Some(copy) => committed.insert(home, copy),
                        None => committed.remove(&home),
                    };
                }
                self.transaction = self.transaction.wrapping_add(1);
            } else {
                return Ok(committed);
            }
        }
        Err(damaged())
    }

    pub fn new(device: Rc<Device>) -> Result<Journal, Errno> {
        let (header, scratch) = (Superblock::new_zeroed(), Frame::zeroed()?);
        Ok(Journal { device, places: Vec::new(), header, position: 0, transaction: 0, scratch })
    }

    /// Reads the header, and writes nothing.
    pub fn open(&mut self, places: Vec<u32>) -> Result<(), Errno> {
        self.device.read(
            Holding::JournalHeader,
            &[Block::new(*places.first().ok_or_else(damaged)?, &self.scratch)],
        )?;
        self.scratch.read(0, self.header.as_mut_bytes());
        let header = &self.header;
        let (first, start, blocks) = (header.first.get(), header.start.get(), header.blocks.get());
        let is_sound = header.header.magic == MAGIC
            && header.header.kind == SUPERBLOCK
            && header.block_size == self.device.block_size as u32
            && (header.incompatible.get() & !MAY_REVOKE
                | header.read_only_compatible.get()
                | header.errno.get())
                == 0
            && blocks as usize <= places.len()
            && (1..blocks.saturating_sub(2 * MOST_BLOCKS as u32)).contains(&first)
            && (start == 0 || (first..blocks).contains(&start));
        (self.places, self.position, self.transaction) = (places, first, header.transaction.get());
        if is_sound { Ok(()) } else { Err(damaged()) }
    }

    /// It was begun and never ended.
    pub fn needs_recovery(&self) -> bool {
        self.header.start != 0
    }

    /// From now on, whoever finds the disk must look in the log. The first commit's flush covers this.
    pub fn begin(&mut self) -> Result<(), Errno> {
        self.write_header(self.header.first.get())
    }

    /// After a checkpoint: there is nothing to recover.
    pub fn end(&mut self) -> Result<(), Errno> {
        self.write_header(0).and_then(|()| self.device.flush())
    }

    fn write_header(&mut self, start: u32) -> Result<(), Errno> {
        (self.header.start, self.header.transaction) = (start.into(), self.transaction.into());
        self.position = self.header.first.get();
        self.fill_scratch(self.header.as_bytes());
        self.device.write(Holding::JournalHeader, &[Block::new(self.places[0], &self.scratch)])
    }

    /// Moves on by one block. The log is a ring, though only Linux's ever goes round.
    fn take_place(&mut self) -> u32 {
        let place = self.places[self.position as usize];
        self.position += 1;
        if self.position == self.header.blocks.get() {
            self.position = self.header.first.get();
        }
        place
    }

    fn fill_scratch(&self, bytes: &[u8]) {
        self.scratch.zero(0..self.device.block_size);
        self.scratch.write(0, bytes);
    }

    fn read_into_scratch(&self, position: u32) -> Result<(), Errno> {
        self.device
            .read(Holding::Copies, &[Block::new(self.places[position as usize], &self.scratch)])
    }
}
