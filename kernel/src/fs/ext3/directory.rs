//! Directories. One is a file of entries, each with an inode's number and a name. An entry's length takes in
//! any free room after it, so removing one only makes the one before it longer.

use abi::disk::FileNote;
use abi::errno::*;
use abi::ext3::{ENTRY_KINDS, EntryHeader, IS_INDEXED, TYPED_ENTRIES};
use alloc::{collections::BTreeSet, vec, vec::Vec};
use arch::heap;
use linux_raw_sys::general::S_IFDIR;

use super::tree::Found;
use super::{FileSystem, damaged};
use crate::{fs::DirEntry, host};

const HEADER_SIZE: u32 = size_of::<EntryHeader>() as u32;
const MOST_LINKS: u16 = 65_000;

/// Where a directory's entries are, so that no call has to read all of them. It is only in memory, and is
/// made at the first look. A position counts bytes from the directory's start.
#[derive(Default)]
pub struct Index {
    positions: BTreeSet<u32>,
    /// A name's hash, and its position.
    by_name: BTreeSet<(u32, u32)>,
    /// How much free room an entry has, and its position.
    by_room: BTreeSet<(u32, u32)>,
}

struct Entry {
    position: u32,
    length: u32,
    /// 0 if it is unused.
    number: u32,
    kind: u8,
    name: Vec<u8>,
}

impl Entry {
    fn used_room(&self) -> u32 {
        if self.number == 0 { 0 } else { room_for(&self.name) }
    }
}

fn room_for(name: &[u8]) -> u32 {
    EntryHeader::room_for(name.len()) as u32
}

/// FNV-1a.
fn hash(name: &[u8]) -> u32 {
    name.iter().fold(0x811c_9dc5, |hash: u32, byte| (hash ^ *byte as u32).wrapping_mul(0x0100_0193))
}

impl Index {
    fn add(&mut self, entry: &Entry) {
        self.positions.insert(entry.position);
        if entry.number != 0 {
            self.by_name.insert((hash(&entry.name), entry.position));
        }
        if entry.length > entry.used_room() {
            self.by_room.insert((entry.length - entry.used_room(), entry.position));
        }
    }

    fn remove(&mut self, entry: &Entry) {
        self.positions.remove(&entry.position);
        self.by_name.remove(&(hash(&entry.name), entry.position));
        self.by_room.remove(&(entry.length - entry.used_room(), entry.position));
    }
}

impl FileSystem {
    pub fn lookup(&mut self, directory: u32, name: &[u8]) -> Result<Option<u32>, Errno> {
        Ok(self.find_entry(directory, name)?.map(|entry| entry.number))
    }

    /// The first at or after `position`, apart from "." and "..".
    pub fn next_entry(&mut self, directory: u32, position: u64) -> Result<Option<DirEntry>, Errno> {
        let mut from = position.min(u32::MAX as u64) as u32;
        while let Some(&position) = self.index(directory)?.positions.range(from..).next() {
            let Entry { number, kind, name, .. } = self.read_entry(directory, position)?;
            if number != 0 && name != b"." && name != b".." {
                let mode = (*ENTRY_KINDS.get(kind as usize).unwrap_or(&0) as u32) << 12;
                return Ok(Some(DirEntry {
                    position: position as u64,
                    name,
                    number: number as u64,
                    mode,
                }));
            }
            from = position + 1;
        }
        Ok(None)
    }

    /// Gives a file this name, in place of any that had it. Returns that one.
    pub fn link(&mut self, directory: u32, name: &[u8], number: u32) -> Result<Option<u32>, Errno> {
        let replaced = match self.find_entry(directory, name)? {
            Some(entry) => {
                let old = entry.number;
                self.point(directory, entry, number)?;
                self.count_links(directory, old, -1)?;
                Some(old)
            }
            None => self.add_entry(directory, name, number).map(|()| None)?,
        };
        if self.read_inode(number)?.kind() == S_IFDIR {
            let dots = self.parent_entry(number)?;
            self.point(number, dots, directory)?;
        }
        self.count_links(directory, number, 1).map(|()| replaced)
    }

    /// Returns the file that had the name.
    pub fn unlink(&mut self, directory: u32, name: &[u8]) -> Result<u32, Errno> {
        let entry = self.find_entry(directory, name)?.ok_or(ENOENT)?;
        let block_start = entry.position - entry.position % self.block_size() as u32;
        let index = self.index(directory)?;
        index.remove(&entry);
        // The first in a block has none before it, so it stays, unused.
        let rest = match index.positions.range(block_start..entry.position).next_back() {
            Some(&position) => {
                let before = self.read_entry(directory, position)?;
                self.index(directory)?.remove(&before);
                Entry { length: entry.position + entry.length - position, ..before }
            }
            None => Entry { number: 0, name: Vec::new(), ..entry },
        };
        self.write_entry(directory, &rest)?;
        self.count_links(directory, entry.number, -1).map(|()| entry.number)
    }

    /// A directory links to itself by "." and to its parent by "..".
    fn count_links(&mut self, directory: u32, number: u32, change: i16) -> Result<(), Errno> {
        self.note_file(directory, FileNote::Changed);
        self.note_file(number, FileNote::Changed);
        let extra = if self.read_inode(number)?.kind() == S_IFDIR { change } else { 0 };
        self.update_inode(number, |inode| {
            inode.links = inode.links.saturating_add_signed(change + extra)
        })?;
        self.update_inode(directory, |inode| inode.links = inode.links.saturating_add_signed(extra))
    }

    pub fn check_links(&mut self, number: u32) -> Result<(), Errno> {
        if self.read_inode(number)?.links < MOST_LINKS { Ok(()) } else { Err(EMLINK) }
    }

    /// Gives a new directory its "." and "..".
    pub fn start_directory(&mut self, directory: u32) -> Result<(), Errno> {
        self.add_entry(directory, b".", directory)?;
        self.add_entry(directory, b"..", directory)
    }

    pub fn parent_of(&mut self, directory: u32) -> Result<u32, Errno> {
        Ok(self.parent_entry(directory)?.number)
    }

    fn parent_entry(&mut self, directory: u32) -> Result<Entry, Errno> {
        let first = self.read_entry(directory, 0)?;
        Some(self.read_entry(directory, first.length)?)
            .filter(|second| second.name == b"..")
            .ok_or_else(damaged)
    }

    fn find_entry(&mut self, directory: u32, name: &[u8]) -> Result<Option<Entry>, Errno> {
        let (hash, mut from) = (hash(name), 0);
        while let Some(&(_, position)) =
            self.index(directory)?.by_name.range((hash, from)..=(hash, u32::MAX)).next()
        {
            let entry = self.read_entry(directory, position)?;
            if entry.name == name {
                return Ok(Some(entry));
            }
            from = position + 1;
        }
        Ok(None)
    }

    /// Returns the position of an entry that has room after it for this name. The directory grows if it must.
    pub fn find_room(&mut self, directory: u32, name: &[u8]) -> Result<u32, Errno> {
        if let Some(&(_, position)) =
            self.index(directory)?.by_room.range((room_for(name), 0)..).next()
        {
            return Ok(position);
        }
        let (position, length) = (self.read_inode(directory)?.size, self.block_size() as u32);
        let size = position.checked_add(length).ok_or(ENOSPC)?;
        let block = self.give_block(directory, (position / length) as u64)?;
        self.cache.clear(block)?;
        self.update_inode(directory, |inode| inode.size = size)?;
        self.write_entry(
            directory,
            &Entry { position, length, number: 0, kind: 0, name: Vec::new() },
        )?;
        Ok(position)
    }

    fn add_entry(&mut self, directory: u32, name: &[u8], number: u32) -> Result<(), Errno> {
        let position = self.find_room(directory, name)?;
        let before = self.read_entry(directory, position)?;
        let (used, free) = (before.used_room(), before.length - before.used_room());
        if free < room_for(name) {
            return Err(damaged());
        }
        // Linux's hash tree would not know of this name. Without the flag, it is just free room.
        self.update_inode(directory, |inode| inode.flags &= !IS_INDEXED)?;
        self.index(directory)?.remove(&before);
        if used > 0 {
            self.write_entry(directory, &Entry { length: used, ..before })?;
        }
        self.point(
            directory,
            Entry { position: position + used, length: free, number, kind: 0, name: name.to_vec() },
            number,
        )
    }

    fn point(&mut self, directory: u32, entry: Entry, number: u32) -> Result<(), Errno> {
        let kind = (self.read_inode(number)?.kind() >> 12) as u8;
        let is_typed = self.superblock.incompatible & TYPED_ENTRIES != 0;
        let kind =
            ENTRY_KINDS.iter().position(|known| is_typed && *known == kind).unwrap_or(0) as u8;
        self.write_entry(directory, &Entry { number, kind, ..entry })
    }

    fn index(&mut self, directory: u32) -> Result<&mut Index, Errno> {
        if !self.indexes.contains_key(&directory) {
            let (mut index, mut position, size) =
                (Index::default(), 0, self.read_inode(directory)?.size);
            if size as u64 > self.start_of(self.superblock.blocks)
                || !(size as u64).is_multiple_of(self.block_size())
            {
                return Err(damaged());
            }
            while position < size {
                heap::check_room(0)?;
                host::heartbeat();
                let entry = self.read_entry(directory, position)?;
                index.add(&entry);
                position += entry.length;
            }
            self.indexes.insert(directory, index);
        }
        Ok(self.indexes.entry(directory).or_default())
    }

    fn read_entry(&mut self, directory: u32, position: u32) -> Result<Entry, Errno> {
        let (at, room) = (
            self.entry_at(directory, position)?,
            self.block_size() - position as u64 % self.block_size(),
        );
        if room < HEADER_SIZE as u64 {
            return Err(damaged());
        }
        let header: EntryHeader = self.cache.read(at)?;
        let (length, name_length) = (header.length as u64, header.name_length as usize);
        if !length.is_multiple_of(4)
            || length < EntryHeader::room_for(name_length) as u64
            || length > room
        {
            return Err(damaged());
        }
        let mut name = vec![0; name_length];
        self.cache.read_bytes(at + HEADER_SIZE as u64, &mut name)?;
        if header.inode != 0 && (name.is_empty() || name.contains(&b'/') || name.contains(&0)) {
            return Err(damaged());
        }
        Ok(Entry { position, length: length as u32, number: header.inode, kind: header.kind, name })
    }

    fn write_entry(&mut self, directory: u32, entry: &Entry) -> Result<(), Errno> {
        let at = self.entry_at(directory, entry.position)?;
        let header = EntryHeader {
            inode: entry.number,
            length: entry.length as u16,
            name_length: entry.name.len() as u8,
            kind: entry.kind,
        };
        self.cache.write(at, &header)?;
        self.cache.write(at + HEADER_SIZE as u64, &entry.name[..])?;
        if let Some(index) = self.indexes.get_mut(&directory) {
            index.add(entry);
        }
        Ok(())
    }

    fn entry_at(&mut self, directory: u32, position: u32) -> Result<u64, Errno> {
        match self.find_block(directory, position as u64 / self.block_size())? {
            Found::Block(block) => Ok(self.start_of(block) + position as u64 % self.block_size()),
            Found::Hole(_) => Err(damaged()),
        }
    }
}
