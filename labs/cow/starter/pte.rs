//! One entry of a page table.

use abi::PAGE_SIZE;
use core::mem::ManuallyDrop;

use crate::frames::Frame;
use crate::machine::{direct, mmu::ADDRESS};

/// The physical address of one entry in a live page table.
#[derive(Clone, Copy)]
pub struct Pte(pub u64);

impl Pte {
    pub fn get(self) -> u64 {
        // SAFETY: entries are made only in this crate, from tables that are still owned.
        unsafe { *direct::<u64>(self.0) }
    }

    pub fn set(self, entry: u64) {
        // SAFETY: likewise.
        unsafe { *direct::<u64>(self.0) = entry };
    }

    /// The entry, which must be empty, takes over this reference to the frame.
    pub fn fill(self, frame: Frame, flags: u64) {
        self.set(frame.into_address() | flags);
    }

    /// Another reference to its frame.
    pub fn frame(self) -> Option<Frame> {
        (self.get() != 0).then(|| {
            // SAFETY: the entry's own reference is only borrowed, to make another.
            Frame::clone(&ManuallyDrop::new(unsafe { Frame::from_address(self.get() & ADDRESS) }))
        })
    }

    /// Empties the entry, and hands over its reference to the frame.
    pub fn take(self) -> Option<Frame> {
        let entry = self.get();
        self.set(0);
        // SAFETY: `fill` left this reference in the entry, which no longer has it.
        (entry != 0).then(|| unsafe { Frame::from_address(entry & ADDRESS) })
    }
}
