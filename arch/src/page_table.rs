//! A process's page table: four levels of 512 entries, each level picked by nine bits of an address.
//! Both machines have this shape. Each one's mmu.rs says what the bits of an entry mean.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::vec::Vec;
use core::{cell::Cell, ops::Range};

use crate::machine::mmu::{self, ADDRESS, Root};
use crate::slot::{Slot, walk};
use crate::{Rights, USER_END, cpu, frames::Frame};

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

    /// Maps a page, in place of whatever was there.
    pub fn map(&self, address: u64, frame: Frame, rights: Rights) -> Result<(), Errno> {
        if rights.execute {
            frame.prepare_to_run();
        }
        self.put(address, frame, mmu::bits(rights))
    }

    fn put(&self, address: u64, frame: Frame, flags: u64) -> Result<(), Errno> {
        // The tables that were made on the way to a failure are empty, and a walk frees them.
        let slot = self.make_slot(address).inspect_err(|_| self.unmap(address..address + 1))?;
        let old = slot.take();
        if old.is_some() {
            // "Break before make": a TLB that held both the old frame and the new could use either.
            self.flush(&(address..address + 1));
        } else {
            self.pages.set(self.pages.get() + 1);
            self.peak_pages.set(self.peak_pages.get().max(self.pages.get()));
        }
        slot.fill(frame, flags);
        Ok(())
    }

    /// Walks down to a page's entry as the CPU would, making the tables that are missing.
    fn make_slot(&self, address: u64) -> Result<Slot, Errno> {
        assert!(address < USER_END);
        let mut table = self.address();
        for level in [4, 3, 2] {
            let slot = Slot::of(table, level, address);
            if slot.get() == 0 {
                slot.fill(Frame::zeroed()?, mmu::TABLE);
                self.root.entries_changed(&(address..address));
            }
            table = slot.get() & ADDRESS;
        }
        Ok(Slot::of(table, 1, address))
    }

    fn find_slot(&self, address: u64) -> Option<Slot> {
        if address >= USER_END {
            return None;
        }
        let mut slot = Slot::of(self.address(), 4, address);
        for level in [3, 2, 1] {
            if slot.get() == 0 {
                return None;
            }
            slot = Slot::of(slot.get() & ADDRESS, level, address);
        }
        Some(slot)
    }

    pub fn frame_at(&self, address: u64) -> Option<Frame> {
        self.find_slot(address)?.share()
    }

    /// What the table itself lets a program do with a page.
    pub fn rights_at(&self, address: u64) -> Rights {
        mmu::rights(self.find_slot(address).map_or(0, Slot::get))
    }

    pub fn unmap(&self, range: Range<u64>) {
        self.change(range, |_, slot| {
            slot.take();
            self.pages.set(self.pages.get() - 1);
        });
    }

    /// Never makes a page writable: it may be shared, and the next write's fault will see to that.
    pub fn protect(&self, range: Range<u64>, rights: Rights) {
        self.change(range, |_, slot| {
            let old = mmu::rights(slot.get());
            if rights.execute && !old.execute {
                slot.share().inspect(Frame::prepare_to_run);
            }
            slot.set(
                slot.get() & ADDRESS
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
        self.change(range, |address, slot| {
            if copy_on_write {
                slot.set(mmu::read_only(slot.get()));
            }
            if let Some(frame) = slot.share() {
                result = result.and(child.put(address, frame, slot.get() & !ADDRESS));
            }
        });
        result
    }

    /// Appends the addresses in `range` that have a frame.
    pub fn list_pages(&self, range: Range<u64>, list: &mut Vec<u64>) {
        self.change(range, |address, _| list.push(address));
    }

    /// The only way to `walk`, since that may free a table, which the CPU may have cached too.
    fn change(&self, range: Range<u64>, mut visit: impl FnMut(u64, Slot)) {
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
        // This reads every entry of every table, so an owner who knows where the pages are does better
        // to unmap them first.
        if Slot(self.address()).count_entries(0) > 0 {
            self.unmap(0..USER_END);
        }
    }
}
