//! Physical memory, in frames of 4 KiB.
//!
//! A frame is never freed. All programs are loaded at boot, so nothing could use it again.

use bootloader_api::info::{MemoryRegion, MemoryRegionKind};
use core::ops::Range;
use spin::Mutex;
use x86_64::PhysAddr;

use crate::DIRECT_MAP;

pub const PAGE_SIZE: u64 = 4096;

/// The physical addresses that have not been handed out.
static FREE: Mutex<Range<u64>> = Mutex::new(0..0);

/// The boot loader lists the regions of memory. The largest usable one is enough for us.
pub fn init(regions: &[MemoryRegion]) {
    let usable = regions.iter().filter(|region| region.kind == MemoryRegionKind::Usable);
    let largest = usable.max_by_key(|region| region.end - region.start).expect("there is memory");
    *FREE.lock() = largest.start.next_multiple_of(PAGE_SIZE)..largest.end;
}

/// The frame is filled with zeros. So a new page table is empty, and a program finds no old data.
pub fn allocate() -> Result<PhysAddr, &'static str> {
    let mut free = FREE.lock();
    if free.start + PAGE_SIZE > free.end {
        return Err("out of memory");
    }
    let frame = PhysAddr::new(free.start);
    free.start += PAGE_SIZE;

    // SAFETY: the frame is in the direct map, and nothing else uses it.
    unsafe { pointer_to(frame).write_bytes(0, PAGE_SIZE as usize) };
    Ok(frame)
}

/// With paging on, even the kernel can use only virtual addresses.
pub fn pointer_to(address: PhysAddr) -> *mut u8 {
    (DIRECT_MAP + address.as_u64()) as *mut u8
}
