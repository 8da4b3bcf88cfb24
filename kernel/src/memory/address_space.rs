//! The lower half of memory, as one process sees it: its mappings, and the page table that holds
//! the pages it has touched so far.

use abi::errno::{EACCES, ENOMEM, Errno};
use alloc::rc::Rc;
use arch::sync::{Global, Lock};
use arch::{PageTable, Rights, USER_END};
use core::ops::Range;

use super::{LOWEST_ADDRESS, Mapping, Marks, PageCache, STACK_TOP, layout::Layout};

/// Threads share one, and so do a parent and child after vfork.
pub type Memory = Rc<Lock<AddressSpace>>;

static LAST_NUMBER: Global<i32> = Global::new(0);

pub struct AddressSpace {
    pub table: Rc<PageTable>,
    pub(super) layout: Layout,
    /// From the end of the program to its "break", which brk moves.
    pub heap: Range<u64>,
    /// Where the program's arguments, environment, auxiliary vector and vDSO were put.
    pub arguments: Range<u64>,
    pub environment: Range<u64>,
    pub auxiliary: Range<u64>,
    pub vdso: u64,
    /// After mlockall: each new mapping is locked.
    pub locks_all: bool,
    /// For the tracer: a name, and where the mappings have changed since it last looked.
    pub number: i32,
    pub changed: Option<Range<u64>>,
}

impl AddressSpace {
    pub fn empty() -> Result<Memory, Errno> {
        Ok(Rc::new(Lock::new(AddressSpace::with(Layout::new())?)))
    }

    fn with(layout: Layout) -> Result<AddressSpace, Errno> {
        LAST_NUMBER.set(LAST_NUMBER.get().wrapping_add(1));
        Ok(AddressSpace {
            table: Rc::new(PageTable::new()?),
            layout,
            heap: 0..0,
            arguments: 0..0,
            environment: 0..0,
            auxiliary: 0..0,
            vdso: 0,
            locks_all: false,
            number: LAST_NUMBER.get(),
            changed: Some(0..USER_END),
        })
    }

    /// A copy for a child. No page is copied until one of the two writes to it.
    pub fn fork(&self) -> Result<Memory, Errno> {
        let mut child = AddressSpace::with(self.layout.fork()?)?;
        child.heap = self.heap.clone();
        child.arguments = self.arguments.clone();
        child.environment = self.environment.clone();
        child.auxiliary = self.auxiliary.clone();
        child.vdso = self.vdso;
        for mapping in self.mappings_from(0) {
            let (range, marks) = (mapping.range(), mapping.marks);
            if marks.skipped_by_fork {
                child.layout.remove(range)?;
                continue;
            }
            if marks.is_locked {
                child.mark(range.clone(), |marks| marks.is_locked = false)?;
            }
            if !marks.wiped_by_fork {
                self.table.share_with(&child.table, range, !mapping.is_shared())?;
            }
        }
        Ok(Rc::new(Lock::new(child)))
    }

    pub fn mappings_from(&self, address: u64) -> impl Iterator<Item = &Mapping> {
        self.layout.from(address)
    }

    pub fn find(&self, address: u64) -> Option<&Mapping> {
        self.layout.find(address)
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        self.layout.is_free(range)
    }

    pub fn find_room(&self, size: u64) -> Result<u64, Errno> {
        self.layout.find_room(size)
    }

    /// Adds a mapping, in place of whatever was there.
    pub fn map(&mut self, mapping: Mapping) -> Result<(), Errno> {
        if mapping.start < LOWEST_ADDRESS || mapping.start >= mapping.end || mapping.end > USER_END
        {
            return Err(ENOMEM);
        }
        self.layout.check_room()?;
        if !self.is_free(mapping.range()) {
            self.unmap(mapping.range())?;
        }
        self.note_change(mapping.range());
        self.layout.add(mapping);
        Ok(())
    }

    pub fn unmap(&mut self, range: Range<u64>) -> Result<(), Errno> {
        self.layout.remove(range.clone())?;
        self.note_change(range.clone());
        self.table.unmap(range);
        Ok(())
    }

    /// Like Linux, this stops at the first hole, and what it has changed stays changed.
    pub fn protect(&mut self, mut range: Range<u64>, rights: Rights) -> Result<(), Errno> {
        while !range.is_empty() {
            let mapping = self.find(range.start).ok_or(ENOMEM)?;
            if rights.write && !mapping.may_write() {
                return Err(EACCES);
            }
            let part = range.start..mapping.end.min(range.end);
            self.layout.change(part.clone(), |mapping| mapping.rights = rights)?;
            self.table.protect(part.clone(), rights);
            range.start = part.end;
            self.note_change(part);
        }
        Ok(())
    }

    /// This too stops at the first hole.
    pub fn mark(
        &mut self,
        mut range: Range<u64>,
        change: impl Fn(&mut Marks),
    ) -> Result<(), Errno> {
        while !range.is_empty() {
            let part = range.start..self.find(range.start).ok_or(ENOMEM)?.end.min(range.end);
            range.start = part.end;
            self.layout.change(part, |mapping| change(&mut mapping.marks))?;
        }
        Ok(())
    }

    /// Follows a change of RLIMIT_STACK.
    pub fn set_stack_limit(&mut self, limit: u64) {
        self.layout.set_stack_floor(STACK_TOP.saturating_sub(limit));
    }

    /// A file has lost the pages at these offsets, so they must fault again.
    pub fn drop_pages(&self, pages: &Rc<PageCache>, lost: Range<u64>) {
        for mapping in self.mappings_from(0) {
            if let Some((file, offset)) = mapping.file_at(mapping.start)
                && Rc::ptr_eq(&file.pages, pages)
            {
                let address =
                    |at: u64| mapping.start + at.saturating_sub(offset).min(mapping.size());
                self.table.unmap(address(lost.start)..address(lost.end));
            }
        }
    }

    pub(super) fn note_change(&mut self, range: Range<u64>) {
        let old = self.changed.take().unwrap_or(range.clone());
        self.changed = Some(old.start.min(range.start)..old.end.max(range.end));
    }
}

impl Drop for AddressSpace {
    fn drop(&mut self) {
        self.table.deactivate();
        for mapping in self.mappings_from(0) {
            self.table.unmap(mapping.range());
        }
    }
}
