//! A file system says most things twice: in its files, and in its bitmaps and counts. A change that was
//! cut in two leaves them at odds.

use abi::ext3::DiskInode;
use anyhow::{Result, ensure};
use linux_raw_sys::general::S_IFDIR;
use std::collections::{BTreeMap, HashSet, btree_map::Entry};

use super::read::Reader;

pub struct Audit<'a> {
    reader: &'a Reader<'a>,
    /// By group: its bitmap of blocks, and that of inodes. Only the groups that files use are read.
    bitmaps: BTreeMap<u32, [Vec<u8>; 2]>,
    /// By inode: a name, and how many more it says that it has.
    names: BTreeMap<u32, (String, i32)>,
    blocks: HashSet<u32>,
}

fn is_set(bitmap: &[u8], bit: u32) -> bool {
    bitmap[bit as usize / 8] >> (bit % 8) & 1 == 1
}

impl<'a> Audit<'a> {
    pub fn new(reader: &'a Reader) -> Audit<'a> {
        Audit { reader, bitmaps: BTreeMap::new(), names: BTreeMap::new(), blocks: HashSet::new() }
    }

    /// For each name that is found.
    pub fn add(&mut self, path: &[u8], number: u32, inode: &DiskInode) -> Result<()> {
        if let Some((_, more)) = self.names.get_mut(&number) {
            *more -= 1;
            return Ok(());
        }
        let (superblock, name) = (&self.reader.superblock, path.escape_ascii().to_string());
        let (index, per_group) = (number - 1, superblock.inodes_per_group);
        let is_used = is_set(&self.bitmaps(index / per_group)?[1], index % per_group);
        ensure!(inode.links > 0 && is_used, "{name} names an inode that is free");
        for (_, block) in self.reader.blocks(inode)? {
            let (index, per_group) = (block - superblock.first_block, superblock.blocks_per_group);
            let is_used = is_set(&self.bitmaps(index / per_group)?[0], index % per_group);
            ensure!(is_used, "{name} has block {block}, which is marked as free");
            ensure!(self.blocks.insert(block), "{name} has block {block}, which another has too");
        }
        // A folder's links are mostly the `..` of those in it.
        let more = if inode.kind() == S_IFDIR { 0 } else { inode.links as i32 - 1 };
        self.names.insert(number, (name, more));
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        for (name, more) in self.names.values() {
            ensure!(*more == 0, "{name}'s count of links is not the number of its names");
        }
        let superblock = &self.reader.superblock;
        for (&group, [blocks, inodes]) in &self.bitmaps {
            let free =
                |bitmap: &[u8], bits: u32| (0..bits).filter(|bit| !is_set(bitmap, *bit)).count();
            let said = &self.reader.groups[group as usize];
            ensure!(
                free(blocks, superblock.blocks_in(group)) == said.free_blocks as usize
                    && free(inodes, superblock.inodes_per_group) == said.free_inodes as usize,
                "group {group}'s counts of what is free do not match its bitmaps"
            );
            for bit in (0..superblock.inodes_per_group).filter(|bit| is_set(inodes, *bit)) {
                let number = group * superblock.inodes_per_group + bit + 1;
                let is_named = number < superblock.first_inode || self.names.contains_key(&number);
                ensure!(is_named, "inode {number} is in use, and has no name");
            }
        }
        Ok(())
    }

    fn bitmaps(&mut self, group: u32) -> Result<&[Vec<u8>; 2]> {
        let (reader, descriptor) = (self.reader, &self.reader.groups[group as usize]);
        Ok(match self.bitmaps.entry(group) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert([
                reader.block(descriptor.block_bitmap)?,
                reader.block(descriptor.inode_bitmap)?,
            ]),
        })
    }
}
