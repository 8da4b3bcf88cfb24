//! Writes an empty ext3 file system, as `mke2fs -t ext3` would, into a file that reads as zeros.

use abi::ext3::*;
use anyhow::Result;
use linux_raw_sys::general::{S_IFDIR, S_IFREG};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs::File, ops::Range, os::unix::fs::FileExt};
use zerocopy::{FromZeros, IntoBytes};

use crate::options::ORDINARY_USER;

const INODE_SIZE: u32 = 256;
const JOURNAL_INODE: u32 = 8;
/// e2fsck wants a folder in which to put the files that it finds with no name.
const LOST_AND_FOUND: u32 = 11;

struct Formatter<'a> {
    file: &'a File,
    superblock: Superblock,
    /// Blocks are given out in order, so all below this are in use.
    next_block: u32,
    /// Those given out since the last inode was written.
    blocks_taken: u32,
}

pub fn format(file: &File, mib: u32) -> Result<()> {
    file.set_len((mib as u64) << 20)?;
    let superblock = plan(mib, SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as u32);
    let mut disk =
        Formatter { file, next_block: superblock.first_block, superblock, blocks_taken: 0 };
    disk.add_folder(
        ROOT_INODE,
        &[(".", ROOT_INODE), ("..", ROOT_INODE), ("lost+found", LOST_AND_FOUND)],
    )?;
    disk.add_folder(LOST_AND_FOUND, &[(".", LOST_AND_FOUND), ("..", ROOT_INODE)])?;
    disk.add_journal()?;
    disk.write_groups()?;
    Ok(file.sync_all()?)
}

fn plan(mib: u32, now: u32) -> Superblock {
    // The journal has at least 1,024 blocks, which on a small disk had better be small.
    let block_shift = if mib < 32 { 0 } else { 2 };
    let bytes_per_inode: u64 = if mib < 512 { 4096 } else { 16384 };
    let mut all = Superblock {
        blocks: mib << (10 - block_shift),
        first_block: (block_shift == 0) as u32,
        block_shift,
        cluster_shift: block_shift,
        blocks_per_group: 8192 << block_shift,
        clusters_per_group: 8192 << block_shift,
        written_at: now,
        checked_at: now,
        mounts_between_checks: u16::MAX,
        magic: MAGIC,
        state: IS_CLEAN,
        on_errors: 1,
        revision: 1,
        first_inode: LOST_AND_FOUND,
        inode_size: INODE_SIZE as u16,
        compatible: HAS_JOURNAL | ATTRIBUTES | MAY_INDEX,
        // For Linux's index of a large folder: half of MD4, over unsigned bytes.
        hash_seed: fastrand::u128(..).to_le_bytes(),
        hash_kind: 1,
        flags: 2,
        incompatible: TYPED_ENTRIES,
        read_only_compatible: FEW_SPARES | LARGE_FILES,
        uuid: fastrand::u128(..).to_le_bytes(),
        journal_inode: JOURNAL_INODE,
        ..Superblock::new_zeroed()
    };
    all.inodes_per_group =
        ((((mib as u64) << 20) / bytes_per_inode) as u32 / all.groups()).next_multiple_of(16);
    let last = all.groups() - 1;
    if last > 0 && all.blocks_in(last) < 2 * own_blocks(&all, last) {
        all.blocks = all.group_start(last);
    }
    all.inodes = all.groups() * all.inodes_per_group;
    all
}

/// What a group starts with: perhaps a header, then two bitmaps and a table.
fn own_blocks(all: &Superblock, group: u32) -> u32 {
    all.header_blocks(group) + 2 + all.table_blocks()
}

impl Formatter<'_> {
    fn write(&self, block: u32, offset: u32, bytes: &[u8]) -> Result<()> {
        Ok(self.file.write_all_at(
            bytes,
            block as u64 * self.superblock.block_size() as u64 + offset as u64,
        )?)
    }

    fn take_block(&mut self) -> u32 {
        let group =
            (self.next_block - self.superblock.first_block) / self.superblock.blocks_per_group;
        let block = self
            .next_block
            .max(self.superblock.group_start(group) + own_blocks(&self.superblock, group));
        (self.next_block, self.blocks_taken) = (block + 1, self.blocks_taken + 1);
        block
    }

    /// A tree of that depth, over as many of `left` blocks as it can hold.
    fn take_tree(&mut self, depth: u32, left: &mut u32) -> Result<u32> {
        if *left == 0 {
            return Ok(0);
        }
        let block = self.take_block();
        if depth == 0 {
            *left -= 1;
            return Ok(block);
        }
        let below = (0..self.superblock.block_size() / 4).map(|_| self.take_tree(depth - 1, left));
        let pointers: Vec<u32> = below.collect::<Result<_>>()?;
        self.write(block, 0, pointers.as_bytes()).map(|()| block)
    }

    /// Returns its first block.
    fn add_inode(&mut self, number: u32, mut inode: DiskInode, mut blocks: u32) -> Result<u32> {
        let (size, now) = (self.superblock.block_size() as u32, self.superblock.written_at as i32);
        (inode.size, inode.accessed, inode.changed, inode.modified) =
            (blocks * size, now, now, now);
        for (slot, pointer) in inode.pointers.iter_mut().enumerate() {
            *pointer = self.take_tree((slot + 1).saturating_sub(DIRECT) as u32, &mut blocks)?;
        }
        inode.sectors = std::mem::take(&mut self.blocks_taken) * (size / 512);
        let table = self.superblock.first_block + self.superblock.header_blocks(0) + 2;
        let tail = InodeTail { length: 32, ..InodeTail::default() };
        self.write(
            table,
            (number - 1) * INODE_SIZE,
            &[inode.as_bytes(), tail.as_bytes()].concat(),
        )?;
        Ok(inode.pointers[0])
    }

    fn add_folder(&mut self, number: u32, entries: &[(&str, u32)]) -> Result<()> {
        let (owner, links) = (ORDINARY_USER as u16, entries.len() as u16);
        let inode = DiskInode {
            mode: (S_IFDIR | 0o755) as u16,
            uid: owner,
            gid: owner,
            links,
            ..DiskInode::default()
        };
        let (block, mut offset) = (self.add_inode(number, inode, 1)?, 0);
        for (index, (name, inode)) in entries.iter().enumerate() {
            let is_last = index + 1 == entries.len();
            let length = if is_last {
                self.superblock.block_size() - offset
            } else {
                EntryHeader::room_for(name.len())
            };
            let header = EntryHeader {
                inode: *inode,
                length: length as u16,
                name_length: name.len() as u8,
                kind: 2,
            };
            self.write(block, offset as u32, &[header.as_bytes(), name.as_bytes()].concat())?;
            offset += length;
        }
        Ok(())
    }

    fn add_journal(&mut self) -> Result<()> {
        let blocks: u32 = match self.superblock.blocks {
            ..32768 => 1024,
            32768..262_144 => 4096,
            _ => 8192,
        };
        let inode = DiskInode { mode: (S_IFREG | 0o600) as u16, links: 1, ..DiskInode::default() };
        let header = journal::Superblock {
            header: journal::Header::new(journal::SUPERBLOCK, 0),
            block_size: (self.superblock.block_size() as u32).into(),
            blocks: blocks.into(),
            first: 1.into(),
            transaction: 1.into(),
            uuid: self.superblock.uuid,
            users: 1.into(),
            ..FromZeros::new_zeroed()
        };
        let first = self.add_inode(JOURNAL_INODE, inode, blocks)?;
        self.write(first, 0, header.as_bytes())
    }

    /// Bits past the end of a group are set too.
    fn write_bitmap(&self, block: u32, free: Range<u32>) -> Result<()> {
        let mut bytes = vec![0xff_u8; self.superblock.block_size()];
        bytes[free.start.div_ceil(8) as usize..(free.end / 8).max(free.start.div_ceil(8)) as usize]
            .fill(0);
        for bit in free.clone().take(8).chain(free.rev().take(8)) {
            bytes[bit as usize / 8] &= !(1 << (bit % 8));
        }
        self.write(block, 0, &bytes)
    }

    fn write_groups(&mut self) -> Result<()> {
        let (mut all, mut groups) = (self.superblock.clone(), Vec::<Group>::new());
        for group in 0..all.groups() {
            let (start, count) = (all.group_start(group), all.blocks_in(group));
            let free_blocks = own_blocks(&all, group)
                .max(self.next_block.saturating_sub(start))
                .min(count)..count;
            let free_inodes = if group == 0 { LOST_AND_FOUND } else { 0 }..all.inodes_per_group;
            let block_bitmap = start + all.header_blocks(group);
            all.free_blocks += free_blocks.len() as u32;
            all.free_inodes += free_inodes.len() as u32;
            groups.push(Group {
                block_bitmap,
                inode_bitmap: block_bitmap + 1,
                inode_table: block_bitmap + 2,
                free_blocks: free_blocks.len() as u16,
                free_inodes: free_inodes.len() as u16,
                directories: if group == 0 { 2 } else { 0 },
                unused: [0; 14],
            });
            self.write_bitmap(block_bitmap, free_blocks)?;
            self.write_bitmap(block_bitmap + 1, free_inodes)?;
        }
        for group in (0..all.groups()).filter(|group| all.header_blocks(*group) > 0) {
            let (start, spare) =
                (all.group_start(group), Superblock { this_group: group as u16, ..all.clone() });
            self.write(start, if start == 0 { SUPERBLOCK_AT as u32 } else { 0 }, spare.as_bytes())?;
            self.write(start + 1, 0, groups.as_bytes())?;
        }
        Ok(())
    }
}
