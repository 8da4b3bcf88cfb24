//! A process's page table: four levels of 512 entries, each level picked by nine bits of an address.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::vec::Vec;
use core::{cell::Cell, ops::Range};
use x86_64::{VirtAddr, instructions::tlb, structures::paging::PageTableFlags as Flags};

use super::kernel_map::{KERNEL_TABLE, USER_END, load_table, new_root};
use super::slot::{ADDRESS, Slot, walk};
use super::{cpu, pti};
use crate::{Rights, frames::Frame};

const PRESENT: u64 = Flags::PRESENT.bits();
const WRITABLE: u64 = Flags::WRITABLE.bits();
const USER: u64 = Flags::USER_ACCESSIBLE.bits();
const NO_EXECUTE: u64 = Flags::NO_EXECUTE.bits();

/// What can be written or run can also be read. A forbidden page keeps its frame but is not present:
/// clearing USER instead would leave it open to the kernel's copies.
fn bits(rights: Rights) -> u64 {
    USER | if rights.any() { PRESENT } else { 0 }
        | if rights.write { WRITABLE } else { 0 }
        | if rights.execute { 0 } else { NO_EXECUTE }
}

/// Every entry that is not 0 holds one share in its frame.
pub struct PageTable {
    root: Frame,
    /// With page-table isolation, the one that ring 3 runs under.
    user_root: Option<Frame>,
    pages: Cell<u64>,
    peak_pages: Cell<u64>,
}

impl PageTable {
    pub fn new() -> Result<PageTable, Errno> {
        let (root, user_root) = (new_root(KERNEL_TABLE.get())?, pti::new_user_root()?);
        Ok(PageTable { root, user_root, pages: Cell::new(0), peak_pages: Cell::new(0) })
    }

    /// How many pages it maps, and the most that it ever has.
    pub fn pages(&self) -> u64 {
        self.pages.get()
    }

    pub fn peak_pages(&self) -> u64 {
        self.peak_pages.get()
    }

    pub(super) fn address(&self) -> u64 {
        self.root.address()
    }

    pub fn activate(&self) {
        if !self.is_active() {
            load_table(self.address());
            if let Some(user_root) = &self.user_root {
                pti::use_tables(self.address(), user_root.address());
            }
        }
    }

    /// Makes sure that the CPU is not using this table.
    pub fn deactivate(&self) {
        if self.is_active() {
            load_table(KERNEL_TABLE.get());
            pti::use_no_process();
        }
    }

    fn is_active(&self) -> bool {
        cpu::page_table() == self.address()
    }

    /// Maps a page, in place of whatever was there.
    pub fn map(&self, address: u64, frame: Frame, rights: Rights) -> Result<(), Errno> {
        self.put(address, frame, bits(rights))
    }

    fn put(&self, address: u64, frame: Frame, flags: u64) -> Result<(), Errno> {
        let slot = self.make_slot(address)?;
        let old = slot.take();
        slot.fill(frame, flags);
        if old.is_some() {
            self.flush(&(address..address + 1));
        } else {
            self.pages.set(self.pages.get() + 1);
            self.peak_pages.set(self.peak_pages.get().max(self.pages.get()));
        }
        Ok(())
    }

    /// Walks down to a page's entry as the CPU would, making the tables that are missing.
    fn make_slot(&self, address: u64) -> Result<Slot, Errno> {
        assert!(address < USER_END);
        let mut table = self.address();
        for level in [4, 3, 2] {
            let slot = Slot::of(table, level, address);
            if slot.get() == 0 {
                // The strictest level wins, so the upper ones allow everything.
                slot.fill(Frame::zeroed()?, PRESENT | WRITABLE | USER);
                self.update_user_root(&(address..address));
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

    /// What the table itself lets ring 3 do with a page.
    pub fn rights_at(&self, address: u64) -> Rights {
        let entry = self.find_slot(address).map_or(0, Slot::get);
        let read = entry & PRESENT != 0;
        Rights {
            read,
            write: read && entry & WRITABLE != 0,
            execute: read && entry & NO_EXECUTE == 0,
        }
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
            let allowed = bits(rights) & (slot.get() | !WRITABLE);
            slot.set(slot.get() & ADDRESS | allowed);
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
                slot.set(slot.get() & !WRITABLE);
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
        walk(self.address(), 4, range.clone(), &mut visit);
        self.update_user_root(&range);
        self.flush(&range);
    }

    /// The two roots lead to the same lower tables, so only their own entries need copying.
    fn update_user_root(&self, range: &Range<u64>) {
        let Some(user_root) = &self.user_root else { return };
        for index in range.start >> 39..=range.end >> 39 {
            Slot(user_root.address() + 8 * index).set(Slot(self.address() + 8 * index).get());
        }
    }

    /// The CPU caches entries in its TLB, and does not notice when they change.
    fn flush(&self, range: &Range<u64>) {
        if !self.is_active() {
            return;
        }
        if range.end.saturating_sub(range.start) > 32 * PAGE_SIZE {
            return tlb::flush_all();
        }
        for address in range.clone().step_by(PAGE_SIZE as usize) {
            tlb::flush(VirtAddr::new_truncate(address));
        }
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
