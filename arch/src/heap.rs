//! The kernel's heap, behind `Box`, `Rc`, `Vec` and `BTreeMap`.
//!
//! Those can't report failure; they panic. So whatever a program picks the size or the number of is
//! charged first, by `check_room`, and the last quarter of the heap is kept for the rest: what a call
//! holds only until it returns, and a few small things for each thread.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, Errno};
use alloc::vec::Vec;
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use talc::{TalcCell, source::Manual};

use crate::{frames, machine::direct, sync::Global};

struct Heap(TalcCell<Manual>);

// SAFETY: one CPU, and the allocator is never interrupted. On the host, it is reached only by way of a `Global`.
unsafe impl Sync for Heap {}

#[cfg_attr(target_os = "none", global_allocator)]
static HEAP: Heap = Heap(TalcCell::new(Manual));
/// Bytes left before the reserve. Negative once it has been touched.
static ROOM: Global<isize> = Global::new(0);
/// The last of that room is not for files.
static KEPT_FROM_FILES: Global<usize> = Global::new(0);
static HALF_OF_ROOM: Global<usize> = Global::new(0);
/// A thread's share of the reserve covers a few lists of this many bytes.
const SMALL: usize = 256;
/// A piece as large as anything that one call allocates without a way to fail.
const PROBE: usize = 512 << 10;
static TAKEN_SINCE_PROBE: Global<usize> = Global::new(0);

pub(crate) fn init() {
    // It has to be in one piece, which a real machine's larger memory need not be.
    let size = (frames::total_pages() * PAGE_SIZE / 8).min(frames::largest_piece() / 2);
    // SAFETY: the memory is ours for ever.
    unsafe { HEAP.0.claim(direct(frames::take_for_ever(size)), size as usize) }.expect("no heap");
    ROOM.set(size as isize / 4 * 3);
    HALF_OF_ROOM.set(ROOM.get() as usize / 2);
    KEPT_FROM_FILES.set(size as usize / 6);
}

/// May a program have the kernel keep `bytes` more? Not if that would touch the reserve, or leave it in
/// pieces too small to use.
pub fn check_room(bytes: usize) -> Result<(), Errno> {
    if !has_room(bytes) {
        return Err(ENOMEM);
    }
    if TAKEN_SINCE_PROBE.get() + bytes > PROBE / 8 {
        let piece = Layout::array::<u8>(PROBE + bytes).map_err(|_| ENOMEM)?;
        // SAFETY: the size is not zero, and the memory goes straight back.
        unsafe { HEAP.0.dealloc(NonNull::new(HEAP.0.alloc(piece)).ok_or(ENOMEM)?.as_ptr(), piece) };
        TAKEN_SINCE_PROBE.set(0);
    }
    Ok(())
}

/// A file outlives the process that made it, so files run out sooner: there must be room to run `rm`.
pub fn check_room_for_file(bytes: usize) -> Result<(), Errno> {
    if has_room(KEPT_FROM_FILES.get() + bytes) { check_room(bytes) } else { Err(ENOMEM) }
}

/// Is more than half of the room used? Then it is time to do without long queues.
pub fn is_short() -> bool {
    !has_room(HALF_OF_ROOM.get())
}

fn has_room(bytes: usize) -> bool {
    usize::try_from(ROOM.get()).is_ok_and(|room| room >= bytes)
}

/// Grows a list so that `more` items fit in it, if there is room for that.
pub fn make_room<T>(list: &mut Vec<T>, more: usize) -> Result<(), Errno> {
    if list.len() + more > list.capacity() {
        let count = (list.len() + more).max(2 * list.len());
        if count * size_of::<T>() > SMALL {
            check_room(count * size_of::<T>())?;
        }
        list.reserve_exact(count - list.len());
    }
    Ok(())
}

/// A list keeps its room when it shrinks, and a program could leave many such lists nearly empty.
pub fn give_back_room<T>(list: &mut Vec<T>) {
    if list.capacity() > 4 * list.len() && list.capacity() * size_of::<T>() > SMALL {
        list.shrink_to_fit();
    }
}

/// What talc takes for a block: it adds a tag, and rounds up.
fn footprint(layout: Layout) -> usize {
    (layout.size() + 8).next_multiple_of(32)
}

// SAFETY: talc does the work. This only counts.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: our caller's promises are passed on.
        let memory = unsafe { self.0.alloc(layout) };
        if !memory.is_null() {
            ROOM.update(|room| room - footprint(layout) as isize);
            TAKEN_SINCE_PROBE.update(|taken| taken + footprint(layout));
        }
        memory
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        ROOM.update(|room| room + footprint(layout) as isize);
        // SAFETY: likewise.
        unsafe { self.0.dealloc(memory, layout) }
    }
}
