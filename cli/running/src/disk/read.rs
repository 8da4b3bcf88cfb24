//! Reads the files on an ext3 image that needs no recovery. It shares no code with the kernel's, so it is a
//! second opinion on what that has written.

use abi::ext3::*;
use anyhow::{Context, Result, anyhow, ensure};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};
use std::collections::{BTreeMap, HashSet};
use std::{fs::File, os::unix::fs::FileExt};
use zerocopy::{FromBytes, IntoBytes};

use super::audit::Audit;

pub struct Reader<'a> {
    file: &'a File,
    pub superblock: Superblock,
    pub(super) groups: Vec<Group>,
}

/// By path, with no slash at the start.
pub type Tree = BTreeMap<Vec<u8>, DiskInode>;

impl Reader<'_> {
    pub fn new(file: &File) -> Result<Reader<'_>> {
        let superblock: Superblock =
            read(file, SUPERBLOCK_AT).ok().context("it holds no ext3 file system")?;
        superblock.check().map_err(|reason| anyhow!(reason))?;
        let groups =
            (0..superblock.groups()).map(|group| read(file, superblock.descriptor_at(group)));
        Ok(Reader { file, groups: groups.collect::<Result<_>>()?, superblock })
    }

    /// Fails if the disk's records of them disagree.
    pub fn tree(&self) -> Result<Tree> {
        let mut audit = Audit::new(self);
        let tree = self.walk_tree(|path, number, inode| audit.add(path, number, inode))?;
        audit.finish().map(|()| tree)
    }

    /// For a disk that may still have files that were being deleted.
    pub fn tree_without_audit(&self) -> Result<Tree> {
        self.walk_tree(|_, _, _| Ok(()))
    }

    fn walk_tree(
        &self,
        mut visit: impl FnMut(&[u8], u32, &DiskInode) -> Result<()>,
    ) -> Result<Tree> {
        let (mut tree, mut seen) = (Tree::new(), HashSet::from([ROOT_INODE]));
        let mut folders: Vec<(Vec<u8>, DiskInode)> = vec![(Vec::new(), self.inode(ROOT_INODE)?)];
        visit(b"the top folder", ROOT_INODE, &folders[0].1)?;
        while let Some((folder, inode)) = folders.pop() {
            for (name, number) in self.entries(&inode)? {
                let (path, inode) = ([&folder[..], &name].concat(), self.inode(number)?);
                visit(&path, number, &inode)?;
                if inode.kind() == S_IFDIR {
                    ensure!(
                        seen.insert(number),
                        "the folder {} has two names",
                        path.escape_ascii()
                    );
                    folders.push(([&path[..], b"/"].concat(), inode.clone()));
                }
                tree.insert(path, inode);
            }
        }
        Ok(tree)
    }

    pub fn inode(&self, number: u32) -> Result<DiskInode> {
        read(self.file, self.inode_at(number)?)
    }

    pub fn inode_at(&self, number: u32) -> Result<u64> {
        ensure!((1..=self.superblock.inodes).contains(&number), "there is no inode {number}");
        let (group, index) = (
            (number - 1) / self.superblock.inodes_per_group,
            (number - 1) % self.superblock.inodes_per_group,
        );
        Ok(self.start_of(self.groups[group as usize].inode_table)
            + index as u64 * self.superblock.inode_size as u64)
    }

    fn entries(&self, folder: &DiskInode) -> Result<Vec<(Vec<u8>, u32)>> {
        let mut entries = Vec::new();
        for (_, block) in self.blocks(folder)? {
            let (bytes, mut offset) = (self.block(block)?, 0);
            while offset < bytes.len() {
                let (header, rest) = EntryHeader::read_from_prefix(&bytes[offset..])
                    .ok()
                    .context("a folder is garbled")?;
                let name = rest
                    .get(..header.name_length as usize)
                    .filter(|name| header.length as usize >= EntryHeader::room_for(name.len()));
                let name = name.context("a folder is garbled")?;
                if header.inode != 0 && name != b"." && name != b".." {
                    entries.push((name.to_vec(), header.inode));
                }
                offset += header.length as usize;
            }
        }
        Ok(entries)
    }

    /// Each one's offset in the file, and its number. Holes are left out, and so is all past the end.
    pub fn blocks(&self, inode: &DiskInode) -> Result<Vec<(u64, u32)>> {
        let (mut found, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0);
        if matches!(inode.kind(), S_IFREG | S_IFDIR)
            || (inode.kind() == S_IFLNK && !is_short(inode))
        {
            for (slot, pointer) in inode.pointers.iter().enumerate() {
                self.walk(
                    *pointer,
                    (slot + 1).saturating_sub(DIRECT) as u32,
                    &mut offset,
                    &mut seen,
                    &mut found,
                )?;
            }
        }
        found.retain(|(offset, _)| *offset < inode.size());
        Ok(found)
    }

    fn walk(
        &self,
        block: u32,
        depth: u32,
        offset: &mut u64,
        seen: &mut HashSet<u32>,
        found: &mut Vec<(u64, u32)>,
    ) -> Result<()> {
        let size = self.superblock.block_size() as u64;
        ensure!(block < self.superblock.blocks, "a file has a block that is past the disk's end");
        if block == 0 || depth == 0 {
            found.extend((block != 0).then_some((*offset, block)));
            *offset += size * (size / 4).pow(depth);
            return Ok(());
        }
        ensure!(seen.insert(block), "a file has one block of pointers twice");
        for pointer in self.block(block)?.as_chunks().0 {
            self.walk(u32::from_le_bytes(*pointer), depth - 1, offset, seen, found)?;
        }
        Ok(())
    }

    /// The start of a file, or a symlink's text.
    pub fn bytes(&self, inode: &DiskInode, most: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; inode.size().min(most) as usize];
        if inode.kind() == S_IFLNK && is_short(inode) {
            return Ok(inode.pointers.as_bytes()[..bytes.len()].to_vec());
        }
        for (offset, block) in
            self.blocks(inode)?.into_iter().take_while(|(offset, _)| *offset < most)
        {
            let part = &mut bytes[offset as usize..];
            let count = part.len().min(self.superblock.block_size());
            self.file.read_exact_at(&mut part[..count], self.start_of(block))?;
        }
        Ok(bytes)
    }

    pub fn block(&self, block: u32) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.superblock.block_size()];
        Ok(self.file.read_exact_at(&mut bytes, self.start_of(block)).map(|()| bytes)?)
    }

    pub fn start_of(&self, block: u32) -> u64 {
        block as u64 * self.superblock.block_size() as u64
    }
}

/// Of a symlink: its text is where the pointers would be.
fn is_short(inode: &DiskInode) -> bool {
    inode.size() < size_of_val(&inode.pointers) as u64
}

fn read<T: FromBytes + IntoBytes>(file: &File, at: u64) -> Result<T> {
    let mut value = T::new_zeroed();
    file.read_exact_at(value.as_mut_bytes(), at)
        .context("it is damaged: the file is shorter than its file system")?;
    Ok(value)
}
