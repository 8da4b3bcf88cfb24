//! Demand paging: a page is supplied when it is first touched, and copied when it is first written.

use abi::errno::Errno;
use abi::{PAGE_SIZE, trace::Served};
use alloc::rc::Rc;

use super::{AddressSpace, LOWEST_ADDRESS, Mapping, STACK_TOP, Source, page_down};
use crate::arch::{USER_END, frames::Frame, page_table::Rights, sync::Lock};
use crate::fs::{Content, FileData, Inode};

/// A stack stops this far short of the mapping below it, so that a large frame can't jump the gap.
const STACK_GAP: u64 = 1 << 20;

/// Memory that has only been read can all be this one page.
static ZERO_PAGE: Lock<Option<Frame>> = Lock::new(None);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

pub enum Refusal {
    NoMapping,
    Forbidden,
    /// Or the file has a hole there, and no room to fill it.
    PastEndOfFile,
    OutOfMemory,
}

/// Lets `?` pass on a failure to get a frame.
impl From<Errno> for Refusal {
    fn from(_: Errno) -> Refusal {
        Refusal::OutOfMemory
    }
}

pub fn init() {
    *ZERO_PAGE.lock() = Frame::zeroed().ok();
}

impl AddressSpace {
    /// The instruction will run again, so this succeeds only if the page table has changed for it.
    pub fn resolve_fault(&mut self, address: u64, access: Access) -> Result<Served, Refusal> {
        if allows(self.table.rights_at(address), access) {
            return Err(Refusal::Forbidden);
        }
        self.serve_fault(address, access)
    }

    pub fn serve_fault(&mut self, address: u64, access: Access) -> Result<Served, Refusal> {
        let page = page_down(address);
        if !(LOWEST_ADDRESS..USER_END).contains(&page) {
            return Err(Refusal::NoMapping);
        }
        let mapping = match self.find(page) {
            Some(mapping) => mapping.clone(),
            None => self.grow_stack(page).ok_or(Refusal::NoMapping)?,
        };
        if !allows(mapping.rights, access) {
            return Err(Refusal::Forbidden);
        }

        let (write, shared) = (access == Access::Write, mapping.is_shared());
        let (frame, served) = match (self.table.frame_at(page), &mapping.source) {
            // Two owners are the page table and `frame` itself: nobody else would see the write.
            (Some(frame), _) if shared || frame.owners() == 2 => (frame, Served::MadeWritable),
            (Some(frame), _) => (frame.copy()?, Served::Copied),
            (None, Source::File { .. }) if write => {
                (file_page(&mapping, page)?.copy()?, Served::Copied)
            }
            (None, Source::File { .. } | Source::SharedFile { .. }) => {
                (file_page(&mapping, page)?, Served::FilePage)
            }
            (None, _) if write => (Frame::zeroed()?, Served::FreshPage),
            (None, _) => {
                (ZERO_PAGE.lock().clone().ok_or(Refusal::OutOfMemory)?, Served::SharedZeroPage)
            }
        };
        // A borrowed page stays read-only, so that a write to it comes back here.
        // x86 has no write-only page, so whatever may be touched at all may be read.
        let write = mapping.rights.write && (write || shared);
        let rights = Rights { read: true, write, ..mapping.rights };
        self.table.map(page, frame, rights)?;
        Ok(served)
    }

    fn grow_stack(&mut self, page: u64) -> Option<Mapping> {
        let (&start, above) = self.mappings.range(page..).next()?;
        let Source::Stack { floor } = above.source else { return None };
        if page < floor || self.last_before(page).is_some_and(|below| page - below.end < STACK_GAP)
        {
            return None;
        }
        let stack = Mapping { start: page, ..self.mappings.remove(&start)? };
        self.mappings.insert(page, stack.clone());
        self.note_change(page..start);
        Some(stack)
    }

    /// Follows a change of RLIMIT_STACK.
    pub fn set_stack_limit(&mut self, limit: u64) {
        for mapping in self.mappings.values_mut() {
            if let Source::Stack { floor } = &mut mapping.source {
                *floor = STACK_TOP.saturating_sub(limit);
            }
        }
    }

    /// A file was cut short, so its pages from `size` on must fault again.
    pub fn drop_pages_past(&mut self, file: &Rc<Inode>, size: u64) {
        for mapping in self.mappings.values() {
            if let Some((inode, offset)) = mapping.file_at(mapping.start)
                && Rc::ptr_eq(inode, file)
            {
                let kept = size.saturating_sub(offset).min(mapping.size());
                self.table.unmap(mapping.start + kept..mapping.end);
            }
        }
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
    let (inode, offset) = mapping.file_at(page).ok_or(Refusal::NoMapping)?;
    match &inode.content {
        Content::File(data) if offset < data.lock().size() => {
            // A named file keeps its pages when the process ends, so it gets no more than write would give.
            let is_full = inode.links.get() > 0 && FileData::free_pages() == 0;
            let (mut data, index) = (data.lock(), offset / PAGE_SIZE);
            if is_full {
                data.page(index).ok_or(Refusal::PastEndOfFile)
            } else {
                Ok(data.page_or_new(index)?)
            }
        }
        _ => Err(Refusal::PastEndOfFile),
    }
}
