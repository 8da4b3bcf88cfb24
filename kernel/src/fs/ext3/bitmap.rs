//! Free blocks and free inodes. Each group has a bitmap of each, in which a set bit is one that is in use.

use abi::errno::{ENOSPC, Errno};

use super::{FileSystem, damaged};

impl FileSystem {
    /// Not those that were freed since the last commit. After a power cut their old file would be back, so
    /// they must still hold its bytes.
    pub fn blocks_to_give(&self) -> u32 {
        self.superblock.free_blocks.saturating_sub(self.freed.len() as u32)
    }

    /// The lowest free one, so that what is written in order lies in order.
    pub fn allocate_block(&mut self) -> Result<u32, Errno> {
        while self.next_block < self.superblock.blocks {
            let (group, from) = self.group_of_block(self.next_block);
            let (start, count) =
                (self.superblock.group_start(group), self.superblock.blocks_in(group));
            let descriptor = &self.groups[group as usize];
            let (bitmap, free) = (descriptor.block_bitmap, descriptor.free_blocks);
            let found = if free > 0 { self.find_clear_bit(bitmap, from, count)? } else { None };
            self.next_block = start + found.map_or(count, |bit| bit + 1);
            if let Some(bit) = found.filter(|bit| !self.freed.contains(&(start + bit))) {
                self.mark_block(start + bit, true)?;
                self.fresh.insert(start + bit);
                return Ok(start + bit);
            }
        }
        // Callers have asked `blocks_to_give`, so the counts and the bitmaps disagree.
        Err(damaged())
    }

    pub fn free_block(&mut self, block: u32) -> Result<(), Errno> {
        self.mark_block(block, false)?;
        self.cache.forget(block);
        self.freed.insert(block);
        Ok(())
    }

    pub fn allocate_inode(&mut self, is_directory: bool) -> Result<u32, Errno> {
        let count = self.superblock.inodes_per_group;
        while self.next_inode <= self.superblock.inodes {
            let (group, from) = self.group_of_inode(self.next_inode);
            let descriptor = &self.groups[group as usize];
            let (bitmap, free) = (descriptor.inode_bitmap, descriptor.free_inodes);
            let found = if free > 0 { self.find_clear_bit(bitmap, from, count)? } else { None };
            self.next_inode = 1 + group * count + found.map_or(count, |bit| bit + 1);
            if found.is_some() {
                let number = self.next_inode - 1;
                if self.read_inode(number)?.links != 0 || self.nodes.contains_key(&number) {
                    return Err(damaged());
                }
                return self.mark_inode(number, true, is_directory).map(|()| number);
            }
        }
        Err(ENOSPC)
    }

    pub fn free_inode(&mut self, number: u32, is_directory: bool) -> Result<(), Errno> {
        self.next_inode = self.next_inode.min(number).max(self.superblock.first_inode);
        self.mark_inode(number, false, is_directory)
    }

    /// Could a file have this block? Every pointer that comes from the disk is checked.
    pub fn check_block(&self, block: u32) -> Result<u32, Errno> {
        if !(self.superblock.first_block..self.superblock.blocks).contains(&block) {
            return Err(damaged());
        }
        let (group, index) = self.group_of_block(block);
        let descriptor = &self.groups[group as usize];
        let is_the_groups_own = index < self.superblock.header_blocks(group)
            || block == descriptor.block_bitmap
            || block == descriptor.inode_bitmap
            || block.wrapping_sub(descriptor.inode_table) < self.superblock.table_blocks();
        if is_the_groups_own { Err(damaged()) } else { Ok(block) }
    }

    /// The group, and the place in it.
    fn group_of_block(&self, block: u32) -> (u32, u32) {
        let (index, count) =
            (block - self.superblock.first_block, self.superblock.blocks_per_group);
        (index / count, index % count)
    }

    pub fn group_of_inode(&self, number: u32) -> (u32, u32) {
        (
            (number - 1) / self.superblock.inodes_per_group,
            (number - 1) % self.superblock.inodes_per_group,
        )
    }

    /// The superblock's totals are worked out again at each mount, so they need not be in the transaction.
    fn mark_block(&mut self, block: u32, is_used: bool) -> Result<(), Errno> {
        let ((group, bit), change) =
            (self.group_of_block(self.check_block(block)?), if is_used { -1 } else { 1 });
        self.flip_bit(self.groups[group as usize].block_bitmap, bit, is_used)?;
        self.superblock.free_blocks =
            self.superblock.free_blocks.saturating_add_signed(change as i32);
        let descriptor = &mut self.groups[group as usize];
        descriptor.free_blocks = descriptor.free_blocks.saturating_add_signed(change);
        self.cache.write(self.superblock.descriptor_at(group), descriptor)
    }

    fn mark_inode(&mut self, number: u32, is_used: bool, is_directory: bool) -> Result<(), Errno> {
        let ((group, bit), change) = (self.group_of_inode(number), if is_used { -1 } else { 1 });
        self.flip_bit(self.groups[group as usize].inode_bitmap, bit, is_used)?;
        self.superblock.free_inodes =
            self.superblock.free_inodes.saturating_add_signed(change as i32);
        let descriptor = &mut self.groups[group as usize];
        descriptor.free_inodes = descriptor.free_inodes.saturating_add_signed(change);
        if is_directory {
            descriptor.directories = descriptor.directories.saturating_add_signed(-change);
        }
        self.cache.write(self.superblock.descriptor_at(group), descriptor)
    }

    fn flip_bit(&mut self, bitmap: u32, bit: u32, to: bool) -> Result<(), Errno> {
        let (at, mask) = (self.start_of(bitmap) + bit as u64 / 8, 1 << (bit % 8));
        let byte: u8 = self.cache.read(at)?;
        if (byte & mask != 0) == to {
            return Err(damaged());
        }
        self.cache.write(at, &(byte ^ mask))
    }

    fn find_clear_bit(
        &mut self,
        bitmap: u32,
        mut bit: u32,
        end: u32,
    ) -> Result<Option<u32>, Errno> {
        while bit < end {
            let word: u64 = self.cache.read(self.start_of(bitmap) + bit as u64 / 64 * 8)?;
            let in_use = (word >> (bit % 64)).trailing_ones();
            if in_use == 0 {
                return Ok(Some(bit));
            }
            bit += in_use;
        }
        Ok(None)
    }

    /// In bytes, as the cache wants it.
    pub fn start_of(&self, block: u32) -> u64 {
        block as u64 * self.block_size()
    }

    pub fn block_size(&self) -> u64 {
        self.device.block_size as u64
    }
}
