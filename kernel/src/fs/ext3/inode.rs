//! Inodes on the disk: reading, making and deleting them.
//!
//! A file may lose its last name while it is open, and freeing a large one takes several transactions.
//! A power cut then would leak its blocks. So meanwhile it is on the list of orphans, which the next mount
//! goes through.

use abi::disk::FileNote;
use abi::errno::*;
use abi::ext3::{DiskInode, InodeTail, SUPERBLOCK_AT};
use alloc::{rc::Weak, vec, vec::Vec};
use arch::heap;
use linux_raw_sys::general::*;
use zerocopy::IntoBytes;

use super::{FileSystem, damaged, node};

/// A symlink that is shorter than this is kept where the pointers would be.
const SHORT_LINK: u64 = 60;
const ATTRIBUTES_MAGIC: u32 = 0xea02_0000;

impl FileSystem {
    pub fn inode_at(&self, number: u32) -> Result<u64, Errno> {
        if !(1..=self.superblock.inodes).contains(&number) {
            return Err(damaged());
        }
        let (group, index) = self.group_of_inode(number);
        Ok(self.start_of(self.groups[group as usize].inode_table)
            + index as u64 * self.superblock.inode_size as u64)
    }

    pub fn read_inode(&mut self, number: u32) -> Result<DiskInode, Errno> {
        self.cache.read(self.inode_at(number)?)
    }

    pub fn update_inode(
        &mut self,
        number: u32,
        edit: impl FnOnce(&mut DiskInode),
    ) -> Result<(), Errno> {
        let mut on_disk = self.read_inode(number)?;
        edit(&mut on_disk);
        if let Some(inode) = self.nodes.get(&number).and_then(Weak::upgrade) {
            node::refresh(&inode, &on_disk);
        }
        self.cache.write(self.inode_at(number)?, &on_disk)
    }

    /// Where the fractions of its times are, if it has room for them.
    pub fn tail_at(&mut self, number: u32) -> Result<Option<u64>, Errno> {
        let at = self.inode_at(number)? + size_of::<DiskInode>() as u64;
        let has_tail = self.superblock.inode_size as usize > size_of::<DiskInode>()
            && self.cache.read::<u16>(at)? as usize >= size_of::<InodeTail>();
        Ok(has_tail.then_some(at))
    }

    /// It has no name yet. `text` is for a symlink.
    pub fn make_inode(&mut self, mode: u32, text: &[u8]) -> Result<u32, Errno> {
        if text.len() as u64 >= self.block_size() {
            return Err(ENAMETOOLONG);
        }
        let (is_directory, is_long) = (mode & S_IFMT == S_IFDIR, text.len() as u64 >= SHORT_LINK);
        if (is_directory || is_long) && self.blocks_to_give() == 0 {
            return Err(ENOSPC);
        }
        let number = self.allocate_inode(is_directory)?;
        self.clear_inode(number)?;
        self.update_inode(number, |inode| {
            (inode.mode, inode.size) = (mode as u16, text.len() as u32);
            if !is_long {
                inode.pointers.as_mut_bytes()[..text.len()].copy_from_slice(text);
            }
        })?;
        if is_long {
            let block = self.give_block(number, 0)?;
            self.cache.clear(block)?;
            self.cache.write(self.start_of(block), text)?;
        }
        Ok(number)
    }

    fn clear_inode(&mut self, number: u32) -> Result<(), Errno> {
        const USUAL_TAIL: u8 = 32;
        self.note_file(number, FileNote::Resized { from: 0, to: 0 });
        let mut bytes = vec![0; self.superblock.inode_size as usize];
        if let Some(tail_length) = bytes.get_mut(size_of::<DiskInode>()) {
            *tail_length = USUAL_TAIL;
        }
        self.cache.write(self.inode_at(number)?, &bytes[..])
    }

    pub fn read_symlink(&mut self, number: u32) -> Result<Vec<u8>, Errno> {
        let inode = self.read_inode(number)?;
        if !(1..self.block_size()).contains(&inode.size()) {
            return Err(damaged());
        }
        if inode.size() < SHORT_LINK {
            return Ok(inode.pointers.as_bytes()[..inode.size as usize].to_vec());
        }
        let mut text = vec![0; inode.size as usize];
        self.cache.read_bytes(self.start_of(self.check_block(inode.pointers[0])?), &mut text)?;
        Ok(text)
    }

    pub fn add_orphan(&mut self, number: u32) -> Result<(), Errno> {
        if self.orphans.contains(&number) {
            return Ok(());
        }
        let head = self.superblock.last_orphan;
        self.update_inode(number, |inode| inode.next_orphan = head)?;
        self.orphans.push(number);
        self.superblock.last_orphan = number;
        self.cache.write(SUPERBLOCK_AT, &self.superblock)
    }

    pub fn remove_orphan(&mut self, number: u32) -> Result<(), Errno> {
        let Some(place) = self.orphans.iter().rposition(|orphan| *orphan == number) else {
            return Ok(());
        };
        let next = if place > 0 { self.orphans[place - 1] } else { 0 };
        self.orphans.remove(place);
        self.update_inode(number, |inode| inode.next_orphan = 0)?;
        if let Some(&previous) = self.orphans.get(place) {
            return self.update_inode(previous, |inode| inode.next_orphan = next);
        }
        self.superblock.last_orphan = next;
        self.cache.write(SUPERBLOCK_AT, &self.superblock)
    }

    pub fn read_orphans(&mut self) -> Result<(), Errno> {
        let mut number = self.superblock.last_orphan;
        while number != 0 {
            // A list that goes round comes back to where it was at half its length.
            let is_loop = self.orphans.get(self.orphans.len() / 2) == Some(&number);
            if is_loop || number < self.superblock.first_inode {
                return Err(damaged());
            }
            heap::make_room(&mut self.orphans, 1)?;
            self.orphans.push(number);
            number = self.read_inode(number)?.next_orphan;
        }
        self.orphans.reverse();
        Ok(())
    }

    /// Deletes it if it has no name, and otherwise frees what lies past its end.
    pub fn finish_orphan(&mut self, number: u32) -> Result<(), Errno> {
        self.make_room()?;
        let inode = self.read_inode(number)?;
        let has_blocks = match inode.kind() {
            S_IFREG | S_IFDIR => true,
            kind => kind == S_IFLNK && inode.size() >= SHORT_LINK,
        };
        let kept = if inode.links == 0 { 0 } else { inode.size().div_ceil(self.block_size()) };
        if inode.links == 0 {
            self.dirty.remove(&number);
        }
        let freed = if has_blocks { self.free_blocks(number, kept..u64::MAX) } else { Ok(()) };
        self.remove_orphan(number).and(freed)?;
        if inode.links == 0 {
            self.clear_inode(number)?;
            self.free_inode(number, inode.kind() == S_IFDIR)?;
            self.release_attributes(inode.attributes)?;
        }
        Ok(())
    }

    /// ringside makes no extended attributes, but Linux may have. Their block counts its owners.
    fn release_attributes(&mut self, block: u32) -> Result<(), Errno> {
        if block == 0 {
            return Ok(());
        }
        let at = self.start_of(self.check_block(block)?);
        match self.cache.read::<[u32; 2]>(at)? {
            [ATTRIBUTES_MAGIC, 1] => self.free_block(block),
            [ATTRIBUTES_MAGIC, owners @ (2..)] => self.cache.write(at + 4, &(owners - 1)),
            _ => Err(damaged()),
        }
    }
}
