//! An address space as a tracer or a debugger sees it, from the outside.

use abi::{PAGE_SIZE, trace::Region};
use alloc::vec::Vec;

use super::{Access, AddressSpace, Mapping, Source, page_down, page_up};
use crate::fs::path;

/// How much of each mapping `populate` supplies.
const POPULATED: u64 = 8 << 20;

impl AddressSpace {
    /// Reads what the program would find at `address`, without a fault and without changing
    /// anything. Stops at the first byte that it could not read.
    pub fn peek(&self, mut address: u64, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < length
            && let Some(mapping) = self.find(address).filter(|mapping| mapping.rights.any())
        {
            let (page, start) = (page_down(address), bytes.len());
            let count = (length - start).min((page + PAGE_SIZE - address) as usize);
            let file = mapping.file_at(address);
            if file.is_some_and(|(inode, offset)| page_down(offset) >= inode.size()) {
                break;
            }
            bytes.resize(start + count, 0);
            if let Some(frame) = self.table.frame_at(page) {
                frame.read((address - page) as usize, &mut bytes[start..]);
            } else if let Some((inode, offset)) = file {
                inode.read_at(offset, &mut bytes[start..]);
            }
            address += count as u64;
        }
        bytes
    }

    pub fn describe(&self, mapping: &Mapping) -> Region {
        let is_heap = mapping.start < page_up(self.heap.end) && mapping.end > self.heap.start;
        let label = match &mapping.source {
            Source::File { inode, .. } | Source::SharedFile { inode, .. } => {
                path::of(inode).unwrap_or_default()
            }
            Source::Stack { .. } => b"[stack]".to_vec(),
            Source::Zeros if is_heap => b"[heap]".to_vec(),
            Source::Zeros => Vec::new(),
        };
        let letter = |is_so: bool, letter: u8| if is_so { letter } else { b'-' };
        let (may, sharing) = (mapping.rights, if mapping.is_shared() { b's' } else { b'p' });
        let rights =
            [letter(may.read, b'r'), letter(may.write, b'w'), letter(may.execute, b'x'), sharing];
        let file_offset = mapping.file_at(mapping.start).map_or(0, |(_, offset)| offset);
        Region { range: mapping.range(), rights, label, file_offset }
    }

    /// A debugger outside the machine sees only the pages that are present.
    pub fn populate(&mut self) {
        for mapping in self.mappings().cloned().collect::<Vec<Mapping>>() {
            let access = if mapping.rights.write { Access::Write } else { Access::Read };
            for page in (mapping.start..mapping.end.min(mapping.start + POPULATED))
                .step_by(PAGE_SIZE as usize)
            {
                _ = self.serve_fault(page, access);
            }
        }
    }
}
