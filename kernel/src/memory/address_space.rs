//! The lower half of memory, as one process sees it: its mappings, and the page table that holds
//! the pages it has touched so far.

use abi::PAGE_SIZE;
use abi::errno::{EACCES, ENOMEM, Errno};
use alloc::collections::BTreeMap;
use core::ops::Range;

use super::Mapping;
use crate::arch::page_table::{PageTable, Rights};
use crate::arch::{USER_END, heap, sync::Global};

/// Nothing is ever mapped below this, so a null pointer always faults.
pub const LOWEST_ADDRESS: u64 = 0x10000;
pub const STACK_TOP: u64 = USER_END;
/// mmap works down from here, which leaves the stack 128 MiB to grow into.
const MMAP_TOP: u64 = STACK_TOP - (128 << 20);
const MAX_MAPPINGS: usize = 65_530;

static LAST_NUMBER: Global<i32> = Global::new(0);

pub struct AddressSpace {
    pub table: PageTable,
    /// By start address. No two overlap.
    pub(super) mappings: BTreeMap<u64, Mapping>,
    /// From the end of the program to its "break", which brk moves.
    pub heap: Range<u64>,
    /// Where the program's arguments and environment were put.
    pub arguments: Range<u64>,
    pub environment: Range<u64>,
    /// Where the next search for room starts, so that it need not pass every mapping again.
    search_from: u64,
    /// For the tracer: a name, and where the mappings have changed since it last looked.
    pub number: i32,
    pub changed: Option<Range<u64>>,
}

impl AddressSpace {
    pub fn new() -> Result<AddressSpace, Errno> {
        LAST_NUMBER.set(LAST_NUMBER.get().wrapping_add(1));
        Ok(AddressSpace {
            table: PageTable::new()?,
            mappings: BTreeMap::new(),
            heap: 0..0,
            arguments: 0..0,
            environment: 0..0,
            search_from: MMAP_TOP,
            number: LAST_NUMBER.get(),
            changed: Some(0..USER_END),
        })
    }

    /// A copy for a child. No page is copied until one of the two writes to it.
    pub fn fork(&mut self) -> Result<AddressSpace, Errno> {
        let mut child = AddressSpace::new()?;
        child.heap = self.heap.clone();
        child.arguments = self.arguments.clone();
        child.environment = self.environment.clone();
        child.search_from = self.search_from;
        for mapping in self.mappings.values() {
            heap::check_room(size_of::<Mapping>())?;
            child.mappings.insert(mapping.start, mapping.clone());
            self.table.share_with(&mut child.table, mapping.range(), !mapping.is_shared())?;
        }
        Ok(child)
    }

    pub fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.values()
    }

    pub fn mappings_from(&self, address: u64) -> impl Iterator<Item = &Mapping> {
        self.mappings.range(address..).map(|(_, mapping)| mapping)
    }

    pub fn find(&self, address: u64) -> Option<&Mapping> {
        self.last_before(address.saturating_add(1)).filter(|mapping| address < mapping.end)
    }

    pub(super) fn last_before(&self, address: u64) -> Option<&Mapping> {
        self.mappings.range(..address).next_back().map(|(_, mapping)| mapping)
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        range.start >= LOWEST_ADDRESS
            && range.end <= USER_END
            && self.last_before(range.end).is_none_or(|mapping| mapping.end <= range.start)
    }

    pub fn find_room(&mut self, size: u64) -> Result<u64, Errno> {
        let start =
            self.room_below(self.search_from, size).or_else(|| self.room_below(MMAP_TOP, size));
        self.search_from = start.ok_or(ENOMEM)? + size;
        start.ok_or(ENOMEM)
    }

    fn room_below(&self, mut end: u64, size: u64) -> Option<u64> {
        for mapping in self.mappings.range(..end).rev().map(|(_, mapping)| mapping) {
            if end.saturating_sub(mapping.end) >= size {
                break;
            }
            end = mapping.start;
        }
        end.checked_sub(size).filter(|start| *start >= LOWEST_ADDRESS)
    }

    /// Adds a mapping, in place of whatever was there.
    pub fn map(&mut self, mapping: Mapping) -> Result<(), Errno> {
        if mapping.start < LOWEST_ADDRESS || mapping.start >= mapping.end || mapping.end > USER_END
        {
            return Err(ENOMEM);
        }
        self.check_room()?;
        self.unmap(mapping.range())?;
        if let Some((inode, _)) = mapping.file_at(mapping.start) {
            inode.ever_mapped.set(true);
        }
        let Range { start, end } = mapping.range();
        self.mappings.insert(start, mapping);
        self.note_change(start..end);
        self.join_at(end);
        self.join_at(start);
        Ok(())
    }

    pub fn unmap(&mut self, range: Range<u64>) -> Result<(), Errno> {
        if self.is_free(range.clone()) {
            return Ok(());
        }
        self.split_at(range.start)?;
        self.split_at(range.end)?;
        while let Some((&start, _)) = self.mappings.range(range.clone()).next() {
            self.mappings.remove(&start);
        }
        self.search_from = self.search_from.max(range.end.min(MMAP_TOP));
        self.note_change(range.clone());
        self.table.unmap(range);
        Ok(())
    }

    /// Like Linux, this stops at the first hole, and what it has changed stays changed.
    pub fn protect(&mut self, range: Range<u64>, rights: Rights) -> Result<(), Errno> {
        let mut address = range.start;
        while address < range.end {
            let mapping = self.find(address).ok_or(ENOMEM)?;
            if rights.write && !mapping.may_write() {
                return Err(EACCES);
            }
            let end = mapping.end.min(range.end);
            self.split_at(address)?;
            self.split_at(end)?;
            self.mappings.entry(address).and_modify(|mapping| mapping.rights = rights);
            self.table.protect(address..end, rights);
            self.note_change(address..end);
            self.join_at(end);
            self.join_at(address);
            address = end;
        }
        Ok(())
    }

    /// Makes sure that no mapping straddles `address`.
    fn split_at(&mut self, address: u64) -> Result<(), Errno> {
        if let Some(mapping) = self.find(address).filter(|mapping| mapping.start != address) {
            self.check_room()?;
            let (start, rest) = (mapping.start, mapping.starting_at(address));
            self.mappings.entry(start).and_modify(|mapping| mapping.end = address);
            self.mappings.insert(address, rest);
        }
        Ok(())
    }

    /// The reverse, where the two sides are alike. It keeps a growing heap one mapping.
    fn join_at(&mut self, address: u64) {
        if let (Some(first), Some(second)) =
            (self.find(address - PAGE_SIZE), self.mappings.get(&address))
            && first.continues_into(second)
        {
            let (start, end) = (first.start, second.end);
            self.mappings.remove(&address);
            self.mappings.entry(start).and_modify(|mapping| mapping.end = end);
        }
    }

    pub(super) fn note_change(&mut self, range: Range<u64>) {
        let old = self.changed.take().unwrap_or(range.clone());
        self.changed = Some(old.start.min(range.start)..old.end.max(range.end));
    }

    fn check_room(&self) -> Result<(), Errno> {
        if self.mappings.len() < MAX_MAPPINGS {
            heap::check_room(size_of::<Mapping>())
        } else {
            Err(ENOMEM)
        }
    }
}

impl Drop for AddressSpace {
    fn drop(&mut self) {
        self.table.deactivate();
        for mapping in self.mappings.values() {
            self.table.unmap(mapping.range());
        }
    }
}
