//! The kernel's heap, behind `Box`, `Rc`, `Vec` and `BTreeMap`.
//!
//! Those can't report failure; they panic. So a quarter of the heap is a reserve, and whatever lets
//! a program create things asks `check_room` first.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, Errno};
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use talc::{TalcCell, source::Manual};

use super::sync::Global;
use super::{frames, kernel_map::direct};

struct Heap(TalcCell<Manual>);

// SAFETY: one CPU, and the allocator is never interrupted.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap(TalcCell::new(Manual));
/// Bytes left before the reserve. Negative once it has been touched.
static ROOM: Global<isize> = Global::new(0);
/// A piece as large as anything that one call allocates without a way to fail.
const PROBE: Layout = Layout::new::<[u8; 512 << 10]>();
static TAKEN_SINCE_PROBE: Global<usize> = Global::new(0);

pub(super) fn init() {
    // It has to be in one piece, which a real machine's larger memory need not be.
    let size = (frames::total_pages() * PAGE_SIZE / 8).min(frames::largest_piece() / 2);
    // SAFETY: the memory is ours for ever.
    unsafe { HEAP.0.claim(direct(frames::take_for_ever(size)), size as usize) }.expect("no heap");
    ROOM.set(size as isize / 4 * 3);
}

/// Fails once the reserve has been touched, or if it is in pieces too small to use.
pub fn check_room() -> Result<(), Errno> {
    if ROOM.get() <= 0 {
        return Err(ENOMEM);
    }
    if TAKEN_SINCE_PROBE.get() > PROBE.size() / 8 {
        // SAFETY: the size is not zero, and the memory goes straight back.
        unsafe { HEAP.0.dealloc(NonNull::new(HEAP.0.alloc(PROBE)).ok_or(ENOMEM)?.as_ptr(), PROBE) };
        TAKEN_SINCE_PROBE.set(0);
    }
    Ok(())
}

/// With the allocator's own tag and rounding.
fn footprint(layout: Layout) -> isize {
    (layout.size() + 8).next_multiple_of(32) as isize
}

// SAFETY: talc does the work; this only counts.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: our caller's promises are passed on.
        let memory = unsafe { self.0.alloc(layout) };
        if !memory.is_null() {
            ROOM.set(ROOM.get() - footprint(layout));
            TAKEN_SINCE_PROBE.set(TAKEN_SINCE_PROBE.get() + layout.size());
        }
        memory
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        ROOM.set(ROOM.get() + footprint(layout));
        // SAFETY: likewise.
        unsafe { self.0.dealloc(memory, layout) }
    }
}
