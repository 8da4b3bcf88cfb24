//! An address space as a tracer or a debugger sees it, from the outside.

use abi::{PAGE_SIZE, trace::Region};
use alloc::vec::Vec;
use arch::frames::Frame;

use super::{Access, AddressSpace, Mapping, Memory, Source, page_down, page_up, touch};

/// How much of each mapping `populate` supplies.
const POPULATED: u64 = 8 << 20;

/// Reads what the program would find at `address`, without a fault and without changing anything that
/// it could see. Stops at the first byte that it could not read.
pub fn peek(memory: &Memory, address: u64, length: usize) -> Vec<u8> {
    peek_pages(memory, address, length, true)
}

/// The same for one who may not sleep. It also stops at a page that would have to be fetched.
pub fn peek_at_once(memory: &Memory, address: u64, length: usize) -> Vec<u8> {
    peek_pages(memory, address, length, false)
}

fn peek_pages(memory: &Memory, mut address: u64, length: usize, may_fetch: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let (start, room) = (bytes.len(), (PAGE_SIZE - address % PAGE_SIZE) as usize);
        bytes.resize(length.min(start + room), 0);
        if peek_in_page(memory, address, &mut bytes[start..], may_fetch).is_none() {
            bytes.truncate(start);
            break;
        }
        address += (bytes.len() - start) as u64;
    }
    bytes
}

/// `to` starts out as zeros.
fn peek_in_page(memory: &Memory, address: u64, to: &mut [u8], may_fetch: bool) -> Option<()> {
    let mapping = memory.lock().find(address).filter(|mapping| mapping.rights.any())?.clone();
    let frame = memory.lock().table.frame_at(address);
    match (frame, mapping.file_at(address)) {
        (Some(frame), _) => frame.read((address % PAGE_SIZE) as usize, to),
        (_, Some((file, offset))) if page_down(offset) >= file.pages.size() => return None,
        (_, Some((file, offset))) if may_fetch => _ = file.pages.read_at(offset, to).ok()?,
        (_, Some((file, offset))) => {
            file.pages.page_in_memory(offset / PAGE_SIZE)?.read((offset % PAGE_SIZE) as usize, to)
        }
        (None, None) => {}
    }
    Some(())
}

/// Writes for a debugger, and returns how many bytes. It may plant a breakpoint in code that the program
/// itself can't write, so such a page is copied first.
pub fn poke(memory: &Memory, address: u64, bytes: &[u8]) -> usize {
    let mut done = 0;
    while done < bytes.len() {
        let at = address.wrapping_add(done as u64);
        let part = &bytes[done..bytes.len().min(done + (PAGE_SIZE - at % PAGE_SIZE) as usize)];
        let Some(frame) = own_frame(memory, page_down(at)) else { break };
        frame.write((at % PAGE_SIZE) as usize, part);
        frame.prepare_to_run();
        done += part.len();
    }
    done
}

fn own_frame(memory: &Memory, page: u64) -> Option<Frame> {
    let mapping = memory.lock().find(page)?.clone();
    if mapping.rights.write || mapping.is_shared() {
        touch(memory, page, Access::Write).ok()?;
        return memory.lock().table.frame_at(page);
    }
    touch(memory, page, Access::Read).ok()?;
    let table = memory.lock().table.clone();
    let copy = table.frame_at(page)?.copy().ok()?;
    table.map(page, copy.clone(), table.rights_at(page)).ok()?;
    Some(copy)
}

/// A debugger outside the machine sees only the pages that are present.
pub fn populate(memory: &Memory) {
    let mappings: Vec<Mapping> = memory.lock().mappings_from(0).cloned().collect();
    for mapping in mappings {
        let access = if mapping.rights.write { Access::Write } else { Access::Read };
        let end = mapping.end.min(mapping.start + POPULATED);
        for page in (mapping.start..end).step_by(PAGE_SIZE as usize) {
            _ = touch(memory, page, access);
        }
    }
}

impl AddressSpace {
    pub fn describe(&self, mapping: &Mapping) -> Region {
        let is_heap = mapping.start < page_up(self.heap.end) && mapping.end > self.heap.start;
        let label = match &mapping.source {
            Source::File { file, .. } | Source::SharedFile { file, .. } => file.name.path(),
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
}
