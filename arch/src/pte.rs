//! A page table entry (PTE), and the walk that visits them.

use abi::PAGE_SIZE;
use core::{mem::ManuallyDrop, ops::Range};

use crate::frames::{Frame, counts};
use crate::machine::{USER_END, direct, mmu, mmu::ADDRESS};

/// Visits the pages in `range` that have a frame, and frees each table that ends up empty.
pub fn walk(root: u64, range: Range<u64>, visit: &mut impl FnMut(u64, Pte)) {
    assert!(range.end <= USER_END);
    let mut address = range.start;
    while address < range.end {
        // Go down from level 4 for as long as there is a table below, and remember the entries on the way.
        let (mut path, mut table, mut level) = ([Pte(0); 5], root, 4);
        while level > 1 && Pte::of(table, level, address).get() != 0 {
            path[level as usize] = Pte::of(table, level, address);
            table = path[level as usize].get() & ADDRESS;
            level -= 1;
        }
        // One step covers a table of pages, or all that an empty entry stands for.
        let span = PAGE_SIZE << (9 * (level.max(2) - 1));
        let next = (address | (span - 1)) + 1;
        if level == 1 {
            visit_pages(table, address..next.min(range.end), visit);
        }
        while level < 4 && Pte(path[level as usize + 1].get() & ADDRESS).count_entries(0) == 0 {
            level += 1;
            path[level as usize].take();
        }
        address = next;
    }
}

fn visit_pages(table: u64, range: Range<u64>, visit: &mut impl FnMut(u64, Pte)) {
    for page in range.start / PAGE_SIZE..range.end.div_ceil(PAGE_SIZE) {
        let pte = Pte::of(table, 1, page * PAGE_SIZE);
        if pte.get() != 0 {
            visit(page * PAGE_SIZE, pte);
        }
    }
}

/// The physical address of one entry in a live page table.
#[derive(Clone, Copy)]
pub struct Pte(pub u64);

impl Pte {
    pub fn of(table: u64, level: u32, address: u64) -> Pte {
        Pte(table + (address >> (12 + 9 * (level - 1)) & 511) * 8)
    }

    pub fn get(self) -> u64 {
        // SAFETY: entries are made only in this crate, from tables that are still owned.
        unsafe { *direct::<u64>(self.0) }
    }

    pub fn set(self, entry: u64) {
        // SAFETY: likewise.
        unsafe { *direct::<u64>(self.0) = entry };
    }

    pub fn fill(self, frame: Frame, flags: u64) {
        // The CPU's walker must see what is in the frame before the entry, and the entry before we go on.
        mmu::finish_stores();
        self.set(frame.into_address() | flags);
        mmu::finish_stores();
        self.count_entries(1);
    }

    /// Another reference to the frame that it maps.
    pub fn frame(self) -> Option<Frame> {
        (self.get() != 0).then(|| {
            // SAFETY: the entry's own reference is only borrowed, to make another.
            Frame::clone(&ManuallyDrop::new(unsafe { Frame::from_address(self.get() & ADDRESS) }))
        })
    }

    /// Clears the entry, and returns its reference to the frame.
    pub fn take(self) -> Option<Frame> {
        let entry = self.get();
        if entry == 0 {
            return None;
        }
        self.set(0);
        self.count_entries(-1);
        // SAFETY: `fill` left this reference in the entry, which no longer has it.
        Some(unsafe { Frame::from_address(entry & ADDRESS) })
    }

    /// Keeping count tells us that a table is empty without reading all 512 entries.
    pub fn count_entries(self, change: i32) -> u32 {
        // SAFETY: a table is a frame, so it has counts, and no other reference to them is live.
        let entries = unsafe { &mut (*counts(self.0)).entries };
        *entries = entries.wrapping_add_signed(change);
        *entries
    }
}
