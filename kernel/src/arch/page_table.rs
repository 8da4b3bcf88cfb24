//! A process's page table: four levels of 512 entries, each level picked by nine bits of an address.

use abi::{PAGE_SIZE, errno::Errno};
use core::{mem::ManuallyDrop, ops::Range};
use x86_64::{VirtAddr, instructions::tlb, structures::paging::PageTableFlags as Flags};

use super::frames::{Frame, counts};
use super::kernel_map::{KERNEL_TABLE, USER_END, direct, load_table, new_root};
use super::{cpu, pti};

const PRESENT: u64 = Flags::PRESENT.bits();
const WRITABLE: u64 = Flags::WRITABLE.bits();
const USER: u64 = Flags::USER_ACCESSIBLE.bits();
const NO_EXECUTE: u64 = Flags::NO_EXECUTE.bits();
const ADDRESS: u64 = 0x000f_ffff_ffff_f000;

/// What ring 3 may do with a page. On x86, what can be written or run can also be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl Rights {
    pub const READ: Rights = Rights { read: true, write: false, execute: false };
    pub const READ_WRITE: Rights = Rights { write: true, ..Rights::READ };
    pub const READ_EXECUTE: Rights = Rights { execute: true, ..Rights::READ };

    pub fn any(self) -> bool {
        self.read || self.write || self.execute
    }

    /// A forbidden page keeps its frame but is not present. Clearing USER instead would leave it
    /// open to the kernel's copies.
    fn bits(self) -> u64 {
        USER | if self.any() { PRESENT } else { 0 }
            | if self.write { WRITABLE } else { 0 }
            | if self.execute { 0 } else { NO_EXECUTE }
    }
}

/// Every entry that is not 0 holds one share in its frame. Unmap all pages before dropping it.
pub struct PageTable {
    root: Frame,
    /// With page-table isolation, the one that ring 3 runs under.
    user_root: Option<Frame>,
    pub pages: u64,
    pub peak_pages: u64,
}

impl PageTable {
    pub fn new() -> Result<PageTable, Errno> {
        let (root, user_root) = (new_root(KERNEL_TABLE.get())?, pti::new_user_root()?);
        Ok(PageTable { root, user_root, pages: 0, peak_pages: 0 })
    }

    pub fn activate(&self) {
        if !self.is_active() {
            load_table(self.root.address());
        }
        if let Some(user_root) = &self.user_root {
            pti::KERNEL_CR3.set(self.root.address());
            pti::USER_CR3.set(user_root.address());
        }
    }

    /// The two roots lead to the same lower tables, so only their own entries need copying.
    fn update_user_root(&self, range: &Range<u64>) {
        let Some(user_root) = &self.user_root else { return };
        for index in range.start >> 39..=range.end >> 39 {
            Slot(user_root.address() + 8 * index).set(Slot(self.root.address() + 8 * index).get());
        }
    }

    fn is_active(&self) -> bool {
        cpu::cr3() == self.root.address()
    }

    /// Maps a page, in place of whatever was there.
    pub fn map(&mut self, address: u64, frame: Frame, rights: Rights) -> Result<(), Errno> {
        let slot = self.make_slot(address)?;
        let old = slot.take();
        slot.fill(frame, rights.bits());
        if old.is_some() {
            self.flush(&(address..address + PAGE_SIZE));
        } else {
            self.pages += 1;
            self.peak_pages = self.peak_pages.max(self.pages);
        }
        Ok(())
    }

    /// Walks down to a page's entry as the CPU would, making the tables that are missing.
    fn make_slot(&mut self, address: u64) -> Result<Slot, Errno> {
        assert!(address < USER_END);
        let mut table = self.root.address();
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

    fn find_slot(&self, address: u64) -> Option<Slot> {
        if address >= USER_END {
            return None;
        }
        let mut slot = Slot::of(self.root.address(), 4, address);
        for level in [3, 2, 1] {
            if slot.get() == 0 {
                return None;
            }
            slot = Slot::of(slot.get() & ADDRESS, level, address);
        }
        Some(slot)
    }

    pub fn unmap(&mut self, range: Range<u64>) {
        let mut unmapped = 0;
        self.change(range, |_, slot| unmapped += slot.take().is_some() as u64);
        self.pages -= unmapped;
    }

    /// Never makes a page writable: it may be shared, and the next write's fault will see to that.
    pub fn protect(&mut self, range: Range<u64>, rights: Rights) {
        self.change(range, |_, slot| {
            let allowed = rights.bits() & (slot.get() | !WRITABLE);
            slot.set(slot.get() & ADDRESS | allowed);
        });
    }

    /// Gives `child` the same frames. With `copy_on_write`, neither side may write them any more.
    pub fn share_with(
        &mut self,
        child: &mut PageTable,
        range: Range<u64>,
        copy_on_write: bool,
    ) -> Result<(), Errno> {
        let mut result = Ok(());
        self.change(range, |address, slot| {
            if copy_on_write {
                slot.set(slot.get() & !WRITABLE);
            }
            match (child.make_slot(address), slot.share()) {
                (Ok(copy), Some(frame)) => {
                    copy.fill(frame, slot.get() & !ADDRESS);
                    child.pages += 1;
                }
                (made, _) => result = result.and(made.map(drop)),
            }
        });
        child.peak_pages = child.pages;
        result
    }

    /// The addresses in `range` that have a frame.
    pub fn for_each_page(&mut self, range: Range<u64>, mut visit: impl FnMut(u64)) {
        self.change(range, |address, _| visit(address));
    }

    /// The only way to `walk`, since that may free a table, which the CPU may have cached too.
    fn change(&mut self, range: Range<u64>, mut visit: impl FnMut(u64, Slot)) {
        walk(self.root.address(), 4, range.clone(), &mut visit);
        self.update_user_root(&range);
        self.flush(&range);
    }

    /// The CPU caches entries in its TLB, and does not notice when they change.
    fn flush(&self, range: &Range<u64>) {
        if !self.is_active() {
            return;
        }
        if range.end - range.start > 32 * PAGE_SIZE {
            return tlb::flush_all();
        }
        for address in range.clone().step_by(PAGE_SIZE as usize) {
            tlb::flush(VirtAddr::new_truncate(address));
        }
    }

    /// Makes sure that the CPU is not using this table.
    pub fn deactivate(&self) {
        if self.is_active() {
            load_table(KERNEL_TABLE.get());
        }
    }
}

impl Drop for PageTable {
    fn drop(&mut self) {
        self.deactivate();
    }
}

/// Visits the pages in `range` that have a frame, and frees each table that ends up empty.
fn walk(table: u64, level: u32, range: Range<u64>, visit: &mut impl FnMut(u64, Slot)) {
    assert!(range.end <= USER_END);
    let span = PAGE_SIZE << (9 * (level - 1));
    let mut address = range.start;
    while address < range.end {
        let slot = Slot::of(table, level, address);
        let next = (address | (span - 1)) + 1;
        if slot.get() != 0 && level == 1 {
            visit(address, slot);
        } else if slot.get() != 0 {
            let below = slot.get() & ADDRESS;
            walk(below, level - 1, address..next.min(range.end), visit);
            if Slot(below).count_entries(0) == 0 {
                slot.take();
            }
        }
        address = next;
    }
}

/// The physical address of one entry in a live page table.
#[derive(Clone, Copy)]
struct Slot(u64);

impl Slot {
    fn of(table: u64, level: u32, address: u64) -> Slot {
        Slot(table + (address >> (12 + 9 * (level - 1)) & 511) * 8)
    }

    fn get(self) -> u64 {
        // SAFETY: slots are made only in this file, from tables that are still owned.
        unsafe { *direct::<u64>(self.0) }
    }

    fn set(self, entry: u64) {
        // SAFETY: likewise.
        unsafe { *direct::<u64>(self.0) = entry };
    }

    fn fill(self, frame: Frame, flags: u64) {
        self.set(frame.into_address() | flags);
        self.count_entries(1);
    }

    fn share(self) -> Option<Frame> {
        (self.get() != 0).then(|| {
            // SAFETY: the entry's own share is only borrowed, to make another.
            Frame::clone(&ManuallyDrop::new(unsafe { Frame::from_address(self.get() & ADDRESS) }))
        })
    }

    fn take(self) -> Option<Frame> {
        let entry = self.get();
        if entry == 0 {
            return None;
        }
        self.set(0);
        self.count_entries(-1);
        // SAFETY: `fill` left this share in the entry, which no longer has it.
        Some(unsafe { Frame::from_address(entry & ADDRESS) })
    }

    /// Keeping count tells us that a table is empty without reading all 512 entries.
    fn count_entries(self, change: i32) -> u32 {
        // SAFETY: a table is a frame, so it has counts, and no other reference to them is live.
        let entries = unsafe { &mut (*counts(self.0)).entries };
        *entries = entries.wrapping_add_signed(change);
        *entries
    }
}
