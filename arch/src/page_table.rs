//! A process's page table: four levels of 512 entries, each level picked by nine bits of an address.
//! Both machines have this shape. Each one's mmu.rs says what the bits of an entry mean.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::vec::Vec;
use core::{cell::Cell, ops::Range};

use crate::machine::mmu::{self, ADDRESS, Root};
use crate::pte::{Pte, walk};
use crate::{Rights, USER_END, cpu, frames::Frame};

/// Every entry that is not 0 holds one reference to its frame.
pub struct PageTable {
    root: Root,
    pages: Cell<u64>,
    peak_pages: Cell<u64>,
}

impl PageTable {
    pub fn new() -> Result<PageTable, Errno> {
        Ok(PageTable { root: Root::new()?, pages: Cell::new(0), peak_pages: Cell::new(0) })
    }

    /// How many pages it maps, and the most that it ever has.
    pub fn pages(&self) -> u64 {
        self.pages.get()
    }

    pub fn peak_pages(&self) -> u64 {
        self.peak_pages.get()
    }

    pub(crate) fn address(&self) -> u64 {
        self.root.address()
    }

    pub fn activate(&self) {
        if !self.is_active() {
            self.root.load();
        }
    }

    /// Makes sure that the CPU is not using this table.
    pub fn deactivate(&self) {
        if self.is_active() {
            mmu::load_no_process();
        }
    }

    fn is_active(&self) -> bool {
        cpu::page_table() == self.address()
    }

    /// Maps a page, in place of whatever was there.
    pub fn map(&self, address: u64, frame: Frame, rights: Rights) -> Result<(), Errno> {
        if rights.execute {
            frame.prepare_to_run();
        }
        self.put(address, frame, mmu::bits(rights))
    }

    fn put(&self, address: u64, frame: Frame, flags: u64) -> Result<(), Errno> {
        // The tables that were made on the way to a failure are empty, and a walk frees them.
        let pte = self.make_pte(address).inspect_err(|_| self.unmap(address..address + 1))?;
        let old = pte.take();
        if old.is_some() {
            // "Break before make": a TLB that held both the old frame and the new could use either.
            self.flush(&(address..address + 1));
        } else {
            self.pages.set(self.pages.get() + 1);
            self.peak_pages.set(self.peak_pages.get().max(self.pages.get()));
        }
        pte.fill(frame, flags);
        Ok(())
    }

    /// Walks down to a page's entry as the CPU would, making the tables that are missing.
    fn make_pte(&self, address: u64) -> Result<Pte, Errno> {
        assert!(address < USER_END);
        let mut table = self.address();
        for level in [4, 3, 2] {
            let pte = Pte::of(table, level, address);
            if pte.get() == 0 {
                pte.fill(Frame::zeroed()?, mmu::TABLE);
                self.root.entries_changed(&(address..address));
            }
            table = pte.get() & ADDRESS;
        }
        Ok(Pte::of(table, 1, address))
    }

    fn find_pte(&self, address: u64) -> Option<Pte> {
        if address >= USER_END {
            return None;
        }
        let mut pte = Pte::of(self.address(), 4, address);
        for level in [3, 2, 1] {
            if pte.get() == 0 {
                return None;
            }
            pte = Pte::of(pte.get() & ADDRESS, level, address);
        }
        Some(pte)
    }

    pub fn frame_at(&self, address: u64) -> Option<Frame> {
        self.find_pte(address)?.frame()
    }

    /// What the table itself lets a program do with a page.
    pub fn rights_at(&self, address: u64) -> Rights {
        mmu::rights(self.find_pte(address).map_or(0, Pte::get))
    }

    pub fn unmap(&self, range: Range<u64>) {
        self.change(range, |_, pte| {
            pte.take();
            self.pages.set(self.pages.get() - 1);
        });
    }

    /// Never makes a page writable: it may be shared, and the next write's fault will resolve that.
    pub fn protect(&self, range: Range<u64>, rights: Rights) {
        self.change(range, |_, pte| {
            let old = mmu::rights(pte.get());
            if rights.execute && !old.execute {
                pte.frame().inspect(Frame::prepare_to_run);
            }
            pte.set(
                pte.get() & ADDRESS
                    | mmu::bits(Rights { write: rights.write && old.write, ..rights }),
            );
        });
    }

    /// Gives `child` the same frames. With `copy_on_write`, neither side may write them any more.
    pub fn share_with(
        &self,
        child: &PageTable,
        range: Range<u64>,
        copy_on_write: bool,
    ) -> Result<(), Errno> {
        let mut result = Ok(());
        self.change(range, |address, pte| {
            if copy_on_write {
                pte.set(mmu::read_only(pte.get()));
            }
            if let Some(frame) = pte.frame() {
                result = result.and(child.put(address, frame, pte.get() & !ADDRESS));
            }
        });
        result
    }

    /// Appends the addresses in `range` that have a frame.
    pub fn list_pages(&self, range: Range<u64>, list: &mut Vec<u64>) {
        self.change(range, |address, _| list.push(address));
    }

    /// The only way to `walk`, since that may free a table, which the CPU may have cached too.
    fn change(&self, range: Range<u64>, mut visit: impl FnMut(u64, Pte)) {
        let range = range.start & !(PAGE_SIZE - 1)..range.end;
        walk(self.address(), range.clone(), &mut visit);
        self.root.entries_changed(&range);
        self.flush(&range);
    }

    /// The CPU caches entries in its TLB, and does not notice when they change.
    fn flush(&self, range: &Range<u64>) {
        if !self.is_active() {
            return;
        }
        if range.end.saturating_sub(range.start) > 32 * PAGE_SIZE {
            return mmu::flush_all();
        }
        range.clone().step_by(PAGE_SIZE as usize).for_each(mmu::flush_page);
    }
}

impl Drop for PageTable {
    fn drop(&mut self) {
        self.deactivate();
        // This reads every entry of every table, so a caller that knows where the pages are does better
        // to unmap them first.
        if Pte(self.address()).count_entries(0) > 0 {
            self.unmap(0..USER_END);
        }
    }
}
