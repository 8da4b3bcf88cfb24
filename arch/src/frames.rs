//! Physical memory, handed out one 4 KiB frame at a time.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, Errno};
use core::{mem, ops::Range, ptr, slice};

use crate::machine::{direct, mmu};
use crate::sync::{Global, Lock};

struct FreeMemory {
    /// Memory never handed out. Putting it on the list at boot would mean touching all of it.
    untouched: [Range<u64>; 16],
    /// The last frame given back, or 0. Each holds the address of the next.
    list: u64,
    count: u64,
    total: u64,
}

static FREE: Lock<FreeMemory> =
    Lock::new(FreeMemory { untouched: [const { 0..0 }; 16], list: 0, count: 0, total: 0 });

/// Two numbers for every frame of RAM.
static COUNTS: Global<*mut Counts> = Global::new(ptr::null_mut());

pub(crate) struct Counts {
    reference_count: u32,
    /// For a page table: how many of its entries are in use.
    pub entries: u32,
}

/// `usable` is the free memory, and nothing, not even the archive, lies outside `ram`.
pub(crate) fn init(usable: impl Iterator<Item = Range<u64>>, archive_size: u64, ram: Range<u64>) {
    {
        let mut free = FREE.lock();
        for (index, region) in usable.take(free.untouched.len()).enumerate() {
            let range = region.start.next_multiple_of(PAGE_SIZE)..region.end & !(PAGE_SIZE - 1);
            free.count += range.end.saturating_sub(range.start) / PAGE_SIZE;
            free.untouched[index] = range;
        }
        free.total = free.count + archive_size / PAGE_SIZE;
    }
    let table = take_for_ever((ram.end - ram.start) / PAGE_SIZE * size_of::<Counts>() as u64);
    COUNTS.set(direct::<Counts>(table).wrapping_sub((ram.start / PAGE_SIZE) as usize));
}

/// Contiguous memory, for the few things that need it at boot.
pub(crate) fn take_for_ever(size: u64) -> u64 {
    FREE.lock().take_untouched(size.div_ceil(PAGE_SIZE)).expect("too little memory to boot")
}

pub(crate) fn largest_piece() -> u64 {
    FREE.lock()
        .untouched
        .iter()
        .map(|range| range.end.saturating_sub(range.start))
        .max()
        .unwrap_or(0)
}

pub fn free_pages() -> u64 {
    FREE.lock().count
}

pub fn total_pages() -> u64 {
    FREE.lock().total
}

impl FreeMemory {
    fn take_untouched(&mut self, pages: u64) -> Option<u64> {
        let size = pages * PAGE_SIZE;
        let range = self.untouched.iter_mut().find(|range| range.start + size <= range.end)?;
        range.start += size;
        self.count -= pages;
        Some(range.start - size)
    }

    fn take(&mut self) -> Option<u64> {
        if self.list == 0 {
            return self.take_untouched(1);
        }
        let address = self.list;
        // SAFETY: `give_back` wrote the link, and nobody owns a frame on the list.
        self.list = unsafe { *direct::<u64>(address) };
        self.count -= 1;
        Some(address)
    }

    fn give_back(&mut self, address: u64) {
        // SAFETY: the last reference to the frame has been dropped.
        unsafe { *direct::<u64>(address) = self.list };
        self.list = address;
        self.count += 1;
    }
}

/// A counted reference to a frame. `clone` adds one to the count, and dropping the last reference frees the frame.
#[derive(PartialEq)]
pub struct Frame(u64);

/// Part of a frame, for a device to read or write.
pub struct Piece {
    pub frame: Frame,
    pub bytes: Range<usize>,
}

impl Piece {
    pub(crate) fn are_apart(pieces: &[Piece]) -> bool {
        let overlap = |one: &Piece, other: &Piece| {
            one.frame == other.frame
                && one.bytes.start < other.bytes.end
                && other.bytes.start < one.bytes.end
        };
        (0..pieces.len())
            .all(|at| !pieces[..at].iter().any(|earlier| overlap(earlier, &pieces[at])))
    }
}

impl Frame {
    /// It still holds what its last user left there, so a program may be shown only the bytes that have been written since.
    pub fn dirty() -> Result<Frame, Errno> {
        Ok(Frame::adopt(FREE.lock().take().ok_or(ENOMEM)?))
    }

    pub fn zeroed() -> Result<Frame, Errno> {
        let frame = Frame::dirty()?;
        mmu::clear(&frame);
        Ok(frame)
    }

    pub fn copy(&self) -> Result<Frame, Errno> {
        let copy = Frame::dirty()?;
        // SAFETY: two different frames, both ours.
        unsafe { ptr::copy_nonoverlapping::<[u64; 512]>(direct(self.0), direct(copy.0), 1) };
        Ok(copy)
    }

    pub(crate) fn address(&self) -> u64 {
        self.0
    }

    pub fn reference_count(&self) -> u32 {
        // SAFETY: every frame has its counts, and no reference to them outlives a statement.
        unsafe { (*counts(self.0)).reference_count }
    }

    pub fn read(&self, offset: usize, to: &mut [u8]) {
        // SAFETY: `span` checks the bounds, and `to` can't point into a frame.
        unsafe { ptr::copy_nonoverlapping(self.span(offset, to.len()), to.as_mut_ptr(), to.len()) };
    }

    pub fn write(&self, offset: usize, from: &[u8]) {
        // SAFETY: likewise.
        unsafe {
            ptr::copy_nonoverlapping(from.as_ptr(), self.span(offset, from.len()), from.len())
        };
    }

    pub fn zero(&self, range: Range<usize>) {
        // SAFETY: `span` checks the bounds.
        unsafe { self.span(range.start, range.len()).write_bytes(0, range.len()) };
    }

    /// After the kernel has written code in it.
    pub fn prepare_to_run(&self) {
        mmu::prepare_to_run(self);
    }

    pub(crate) fn span(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset <= PAGE_SIZE as usize && length <= PAGE_SIZE as usize - offset);
        direct(self.0 + offset as u64)
    }

    fn adopt(address: u64) -> Frame {
        // SAFETY: as in `reference_count`.
        unsafe { *counts(address) = Counts { reference_count: 1, entries: 0 } };
        Frame(address)
    }

    /// Turns the reference into a bare address, for a page-table entry to hold.
    pub(crate) fn into_address(self) -> u64 {
        let address = self.0;
        mem::forget(self);
        address
    }

    /// Safety: the address must come from `into_address`, and be turned back only once.
    pub(crate) unsafe fn from_address(address: u64) -> Frame {
        Frame(address)
    }
}

pub(crate) fn counts(address: u64) -> *mut Counts {
    COUNTS.get().wrapping_add((address / PAGE_SIZE) as usize)
}

impl Clone for Frame {
    fn clone(&self) -> Frame {
        let reference_count = self.reference_count().checked_add(1).expect("too many references");
        // SAFETY: as in `reference_count`.
        unsafe { (*counts(self.0)).reference_count = reference_count };
        Frame(self.0)
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: as in `reference_count`.
        unsafe { (*counts(self.0)).reference_count -= 1 };
        if self.reference_count() == 0 {
            FREE.lock().give_back(self.0);
        }
    }
}

/// The memory that the host's archive was loaded into. Its pages become files without a copy.
pub struct Archive(pub(crate) Range<u64>);

impl Archive {
    /// What has not been taken yet.
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the loader filled this memory, and only `take_page` gives any of it away.
        unsafe { slice::from_raw_parts(direct(self.0.start), (self.0.end - self.0.start) as usize) }
    }

    pub fn take_page(&mut self) -> Frame {
        assert!(self.0.start.is_multiple_of(PAGE_SIZE) && self.0.start + PAGE_SIZE <= self.0.end);
        self.0.start += PAGE_SIZE;
        Frame::adopt(self.0.start - PAGE_SIZE)
    }
}
