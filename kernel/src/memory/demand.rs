//! Demand paging: a page is supplied when it is first touched, and copied when it is first written.

use abi::errno::{ENOMEM, Errno};
use abi::{PAGE_SIZE, trace::Resolution};
use arch::frames::{self, Frame};
use arch::{Rights, USER_END};
use core::ops::Range;
use spin::Once;

use super::{
    Access, AddressSpace, LOWEST_ADDRESS, Mapping, Memory, Source, evict, page_down, stored,
};
use crate::sched;

/// A stack stops this far short of the mapping below it, so that a large frame can't jump the gap.
const STACK_GAP: u64 = 1 << 20;

/// Memory that has only been read can all be this one page.
static ZERO_PAGE: Once<Frame> = Once::new();

/// Why a page fault could not be resolved.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    NoMapping,
    NoPermission,
    /// The file ends before it, has no room for it, or could not be read.
    NoSuchPage,
    OutOfMemory,
}

/// Lets `?` pass on a failure to get a frame or to read a file.
impl From<Errno> for Refusal {
    fn from(errno: Errno) -> Refusal {
        if errno == ENOMEM { Refusal::OutOfMemory } else { Refusal::NoSuchPage }
    }
}

pub fn init() {
    ZERO_PAGE.call_once(|| Frame::zeroed().expect("too little memory to boot"));
}

/// Makes the page table allow this access, if a mapping does.
pub fn resolve_fault(memory: &Memory, address: u64, access: Access) -> Result<Resolution, Refusal> {
    // If the table allows it already, the CPU refused for another reason, and would refuse again for ever.
    if allows(memory.lock().table.rights_at(address), access) {
        return Err(Refusal::NoPermission);
    }
    touch(memory, address, access)
}

/// `handle_fault` does the work. The rest is for mappings of files: it uses only the pages that a file has in memory,
/// and getting another may mean waiting for a disk. So that is done here, with the address space unlocked.
#[inline(always)]
pub fn touch(memory: &Memory, address: u64, access: Access) -> Result<Resolution, Refusal> {
    let mut outcome = memory.lock().handle_fault(address, access);
    // Meanwhile another thread may map the page, or map another in its place.
    while outcome == Err(Refusal::NoSuchPage) {
        let _held = stored::fetch(memory, address)?;
        if allows(memory.lock().table.rights_at(address), access) {
            return Ok(Resolution::FilePage);
        }
        outcome = memory.lock().handle_fault(address, access);
    }
    if matches!(outcome, Ok(Resolution::FilePage | Resolution::MadeWritable))
        && stored::catch_first_write(memory, page_down(address), access)?
    {
        return touch(memory, address, access).and(outcome);
    }
    outcome
}

impl AddressSpace {
    fn handle_fault(&mut self, address: u64, access: Access) -> Result<Resolution, Refusal> {
        let page = page_down(address);
        // Nothing is ever mapped in the first 64 KiB, so that a null pointer always faults.
        if !(LOWEST_ADDRESS..USER_END).contains(&page) {
            return Err(Refusal::NoMapping);
        }
        // An address in no mapping is an error, unless it is just below the stack.
        let mapping = match self.find(page) {
            Some(mapping) => mapping,
            None => &self.grow_stack(page).ok_or(Refusal::NoMapping)?,
        };
        if !allows(mapping.rights, access) {
            return Err(Refusal::NoPermission);
        }

        // Choose a frame, by whether the page has one already, and by where the mapping gets its contents.
        let (write, shared) = (access == Access::Write, mapping.is_shared());
        let (frame, resolution) = match (self.table.frame_at(page), &mapping.source) {
            // Two references are the page table's and `frame` itself: no other process would see the write.
            (Some(frame), _) if shared || frame.reference_count() == 2 => {
                (frame, Resolution::MadeWritable)
            }
            // Copy-on-write.
            (Some(frame), _) => (frame.copy()?, Resolution::Copied),
            (None, Source::File { .. }) if write => {
                (file_page(mapping, page)?.copy()?, Resolution::Copied)
            }
            (None, Source::File { .. } | Source::SharedFile { .. }) => {
                (file_page(mapping, page)?, Resolution::FilePage)
            }
            (None, _) if write => (Frame::zeroed()?, Resolution::FreshPage),
            (None, _) => (ZERO_PAGE.wait().clone(), Resolution::SharedZeroPage),
        };
        // A frame that others use too stays read-only, so that a write to it comes back here.
        // The CPU has no write-only page, so whatever may be touched at all may be read.
        let write = mapping.rights.write && (write || shared);
        let rights = Rights { read: true, write, ..mapping.rights };
        self.table.map(page, frame, rights)?;
        Ok(resolution)
    }

    /// Extends the stack down to `page`. Returns None if the address is not one that the stack can grow to.
    fn grow_stack(&mut self, page: u64) -> Option<Mapping> {
        // Find the first mapping above the page. If there is none, or it is not the stack, give up.
        let above = self.layout.from(page).next()?;
        let Source::Stack { floor } = above.source else { return None };
        // The stack has a size limit, and must keep its distance from the mapping below.
        let start = above.start;
        let is_close = |below: &Mapping| page - below.end < STACK_GAP;
        if page < floor || self.layout.last_before(page).is_some_and(is_close) {
            return None;
        }
        let stack = Mapping { start: page, ..self.layout.take(start)? };
        self.layout.add(stack.clone());
        self.note_change(page..start);
        Some(stack)
    }
}

fn allows(rights: Rights, access: Access) -> bool {
    match access {
        Access::Read => rights.any(),
        Access::Write => rights.write,
        Access::Execute => rights.execute,
    }
}

/// The file's own frame: reading a file and mapping it reach the same memory.
fn file_page(mapping: &Mapping, page: u64) -> Result<Frame, Refusal> {
    let (file, offset) = mapping.file_at(page).ok_or(Refusal::NoMapping)?;
    // While a write is making the file longer, it has a page past the end.
    let frame = file.pages.page_in_memory(offset / PAGE_SIZE);
    frame.filter(|_| offset < file.pages.size()).ok_or(Refusal::NoSuchPage)
}

/// After this, reading the word at `address` and then writing it won't sleep, so nothing can come between.
/// If it is a bad address, they will say so.
pub fn prepare_to_update(memory: &Memory, address: u64) {
    if address < USER_END && !memory.lock().table.rights_at(address).write {
        _ = touch(memory, address, Access::Write);
    }
}

/// Supplies these pages now, as a first touch of each would.
pub fn supply(memory: &Memory, range: Range<u64>, for_writing: bool) -> Result<(), Refusal> {
    for page in range.step_by(PAGE_SIZE as usize) {
        let access = if for_writing { Access::Write } else { Access::Read };
        if !allows(memory.lock().table.rights_at(page), access) {
            // The last of memory is for faults, which can't be refused.
            evict::keep_some_free();
            if frames::free_pages() < frames::total_pages() / 32 {
                return Err(Refusal::OutOfMemory);
            }
            touch(memory, page, access)?;
        }
        // A signal ends it early, and the rest comes when it is touched.
        if sched::let_others_run().is_err() {
            break;
        }
    }
    Ok(())
}
