//! A process's page table: four levels of 512 entries, each level picked by nine bits of an address.
//! Both machines have this shape. Each one's mmu.rs says what the bits of an entry mean.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::vec::Vec;
use core::{cell::Cell, ops::Range};

use crate::machine::mmu::{self, ADDRESS, Root};
use crate::{Rights, USER_END, cpu, frames::Frame, pte::Pte};

/// Every entry that is not 0 holds one share in its frame.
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

    /// Walks down to a page's entry, making the tables that are missing. Fails if there is no frame for one.
    fn make_pte(&self, address: u64) -> Result<Pte, Errno> {
        todo!("make_pte")
    }

    /// The same, but it makes nothing. `address` may be any number at all.
    fn find_pte(&self, address: u64) -> Option<Pte> {
        todo!("find_pte")
    }

    /// Visits each page that has a frame and overlaps `range`, with the address of its first byte.
    fn for_each_page(&self, range: Range<u64>, visit: &mut dyn FnMut(u64, Pte)) {
        todo!("for_each_page")
    }

    /// Maps a page, in place of whatever was there.
    pub fn map(&self, address: u64, frame: Frame, rights: Rights) -> Result<(), Errno> {
        let pte = self.make_pte(address)?;
        if pte.take().is_none() {
            self.pages.set(self.pages.get() + 1);
            self.peak_pages.set(self.peak_pages.get().max(self.pages.get()));
        }
        pte.fill(frame, mmu::bits(rights));
        self.root.entries_changed(&(address..address));
        self.flush(address..address + 1);
        Ok(())
    }

    pub fn frame_at(&self, address: u64) -> Option<Frame> {
        self.find_pte(address)?.frame()
    }

    /// What the table itself lets a program do with a page.
    pub fn rights_at(&self, address: u64) -> Rights {
        mmu::rights(self.find_pte(address).map_or(0, Pte::get))
    }

    pub fn unmap(&self, range: Range<u64>) {
        self.for_each_page(range.clone(), &mut |_, pte| {
            pte.take();
            self.pages.set(self.pages.get() - 1);
        });
        self.flush(range);
    }

    /// For mprotect.
    pub fn protect(&self, range: Range<u64>, rights: Rights) {
        self.for_each_page(range.clone(), &mut |_, pte| {
            pte.set(pte.get() & ADDRESS | mmu::bits(rights));
        });
        self.flush(range);
    }

    /// For fork. Unless `is_private`, the two are to see each other's writes.
    pub fn share_with(
        &self,
        child: &PageTable,
        range: Range<u64>,
        is_private: bool,
    ) -> Result<(), Errno> {
        let mut result = Ok(());
        self.for_each_page(range.clone(), &mut |address, pte| {
            let frame = pte.frame().expect("only pages that have one are visited");
            let frame = if is_private { frame.copy() } else { Ok(frame) };
            let rights = mmu::rights(pte.get());
            result = result.and(frame.and_then(|frame| child.map(address, frame, rights)));
        });
        result
    }

    /// Appends the addresses in `range` that have a frame.
    pub fn list_pages(&self, range: Range<u64>, list: &mut Vec<u64>) {
        self.for_each_page(range, &mut |address, _| list.push(address));
    }

    /// The CPU caches entries in its TLB, and does not notice when they change.
    fn flush(&self, range: Range<u64>) {
        match range.end.saturating_sub(range.start) {
            _ if !self.is_active() => {}
            1 => mmu::flush_page(range.start),
            _ => mmu::flush_all(),
        }
    }
}

impl Drop for PageTable {
    /// Its pages have been unmapped already. The root's own frame goes by itself, after this.
    fn drop(&mut self) {
        self.deactivate();
    }
}
