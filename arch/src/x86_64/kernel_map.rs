//! The upper half of every address space. It is mapped while a program runs, so entering the kernel
//! needs no new page table; but none of its pages has the USER bit, so ring 3 can't touch them.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, Errno};
use bootloader_api::info::{BootInfo, MemoryRegionKind};
use core::ops::Range;
use x86_64::registers::control::{Cr3, Cr3Flags};
use x86_64::structures::paging::{
    FrameAllocator, Mapper, OffsetPageTable, Page, PageTableFlags as Flags, PhysFrame, Size2MiB,
    Size4KiB, Translate,
};
use x86_64::{PhysAddr, VirtAddr};

use super::cpu;
use crate::{frames::Frame, sync::Global};

/// Programs live below this. The last page of the lower half stays empty, as on Linux: a `syscall`
/// at its very end would have a non-canonical return address.
pub const USER_END: u64 = 0x0000_7fff_ffff_f000;
/// Physical memory and devices, each at this plus its physical address.
pub(crate) const DIRECT_MAP: u64 = 0xffff_8000_0000_0000;
pub(crate) const KERNEL_STACKS: u64 = 0xffff_ffff_0000_0000;
pub(super) const KERNEL_BASE: u64 = 0xffff_ffff_8000_0000;
/// The two entries of the top-level table that cover those three. Every address space shares them.
const SHARED_ENTRIES: [usize; 2] = [256, 511];

const LARGE_PAGE: u64 = 2 << 20;
const CODE: Flags = Flags::PRESENT.union(Flags::GLOBAL);
const READ_ONLY: Flags = CODE.union(Flags::NO_EXECUTE);
const DATA: Flags = READ_ONLY.union(Flags::WRITABLE);

/// The physical address of a page table that maps only the kernel.
pub(super) static KERNEL_TABLE: Global<u64> = Global::new(0);

// SAFETY: symbols from kernel.ld and boot.s. Only their addresses are used.
unsafe extern "C" {
    static boot_stack_guard: u8;
    static kernel_start: u8;
    static entry_text_end: u8;
    static rodata_start: u8;
    static data_start: u8;
    static entry_data_end: u8;
    static kernel_end: u8;
}

pub(crate) fn direct<T>(physical: u64) -> *mut T {
    (DIRECT_MAP + physical) as *mut T
}

pub(super) fn kernel_image() -> Range<u64> {
    &raw const kernel_start as u64..&raw const kernel_end as u64
}

pub(crate) fn kernel_code() -> Range<u64> {
    &raw const kernel_start as u64..&raw const rodata_start as u64
}

/// The end of RAM, with the archive.
pub(super) fn memory_end(boot: &BootInfo) -> u64 {
    let archive = boot.ramdisk_addr.into_option().map_or(0, |a| a - DIRECT_MAP + boot.ramdisk_len);
    let usable = boot.memory_regions.iter().filter(|r| r.kind == MemoryRegionKind::Usable);
    usable.map(|region| region.end).fold(archive, u64::max).next_multiple_of(LARGE_PAGE)
}

/// Replaces the loader's page tables with ones in which nothing is both writable and executable.
pub(super) fn init(boot: &BootInfo) {
    KERNEL_TABLE.set(Frame::zeroed().expect("too little memory to boot").into_address());
    map_direct(0..memory_end(boot), DATA);
    let pages = kernel_image().step_by(PAGE_SIZE as usize);
    map_image(KERNEL_TABLE.get(), pages.filter(|page| *page != &raw const boot_stack_guard as u64));
    load_table(KERNEL_TABLE.get());
}

/// For page-table isolation: a table that maps only the .entry sections.
pub(super) fn entry_only_table() -> u64 {
    let table = Frame::zeroed().expect("too little memory to boot").into_address();
    let code = &raw const kernel_start as u64..&raw const entry_text_end as u64;
    let data = &raw const data_start as u64..&raw const entry_data_end as u64;
    map_image(table, code.step_by(PAGE_SIZE as usize).chain(data.step_by(PAGE_SIZE as usize)));
    table
}

fn map_image(table: u64, pages: impl Iterator<Item = u64>) {
    for address in pages {
        let flags = if kernel_code().contains(&address) {
            CODE
        } else if address < &raw const data_start as u64 {
            READ_ONLY
        } else {
            DATA
        };
        map(table, address, translate(address), flags).expect("no memory");
    }
}

/// A top-level table with an empty lower half, and the upper half of `model`.
pub(super) fn new_root(model: u64) -> Result<Frame, Errno> {
    let root = Frame::zeroed()?;
    for index in SHARED_ENTRIES {
        // SAFETY: `model` is one of the kernel's own top-level tables, which last for ever.
        root.write(8 * index, &unsafe { *direct::<[u8; 8]>(model).add(index) });
    }
    Ok(root)
}

/// Changes address space. This also empties the TLB of all but the kernel's (global) pages.
pub(super) fn load_table(table: u64) {
    // SAFETY: every table of ours maps the kernel at the same addresses.
    unsafe { Cr3::write(PhysFrame::containing_address(PhysAddr::new(table)), Cr3Flags::empty()) };
}

/// A device's registers must not be cached: reading and writing them has effects.
pub(crate) fn map_device(physical: u64, size: u64) -> u64 {
    let start = physical & !(LARGE_PAGE - 1);
    map_direct(start..physical + size, DATA | Flags::NO_CACHE | Flags::WRITE_THROUGH);
    DIRECT_MAP + physical
}

fn map_direct(physical: Range<u64>, flags: Flags) {
    let mut mapper = mapper(KERNEL_TABLE.get());
    for address in physical.step_by(LARGE_PAGE as usize) {
        let page = Page::<Size2MiB>::containing_address(VirtAddr::new(DIRECT_MAP + address));
        let frame = PhysFrame::containing_address(PhysAddr::new(address));
        if mapper.translate_page(page).is_err() {
            // SAFETY: the page was not mapped, so nothing refers to it yet.
            unsafe { mapper.map_to(page, frame, flags, &mut Tables) }.expect("no memory").ignore();
        }
    }
}

fn map(table: u64, address: u64, physical: u64, flags: Flags) -> Result<(), Errno> {
    let page = Page::<Size4KiB>::containing_address(VirtAddr::new(address));
    let frame = PhysFrame::containing_address(PhysAddr::new(physical));
    // SAFETY: this fails if the page is already mapped, so it can't change what anything refers to.
    let mapped = unsafe { mapper(table).map_to(page, frame, flags, &mut Tables) };
    mapped.map(|flush| flush.ignore()).map_err(|_| ENOMEM)
}

pub(crate) fn map_stack_page(address: u64) -> Result<(), Errno> {
    let frame = Frame::dirty()?;
    map(KERNEL_TABLE.get(), address, frame.address(), DATA)?;
    frame.into_address();
    Ok(())
}

/// Safety: the page must come from `map_stack_page`, or be unmapped, and no thread may run on it.
pub(crate) unsafe fn unmap_stack_page(address: u64) {
    let page = Page::<Size4KiB>::containing_address(VirtAddr::new(address));
    if let Ok((frame, flush)) = mapper(KERNEL_TABLE.get()).unmap(page) {
        flush.flush();
        // SAFETY: `map_stack_page` left its reference in the entry.
        drop(unsafe { Frame::from_address(frame.start_address().as_u64()) });
    }
}

/// Only the tables in use know where the loader put things.
pub(super) fn translate(address: u64) -> u64 {
    mapper(cpu::page_table())
        .translate_addr(VirtAddr::new(address))
        .expect("the loader mapped it")
        .as_u64()
}

pub(crate) fn is_mapped(address: u64) -> bool {
    VirtAddr::try_new(address)
        .is_ok_and(|address| mapper(cpu::page_table()).translate_addr(address).is_some())
}

fn mapper(table: u64) -> OffsetPageTable<'static> {
    // SAFETY: the direct map covers all page tables, and no two mappers of one table are in use at once.
    unsafe { OffsetPageTable::new(&mut *direct(table), VirtAddr::new(DIRECT_MAP)) }
}

/// Supplies the kernel's page tables, which are never freed.
struct Tables;

// SAFETY: each frame is new.
unsafe impl FrameAllocator<Size4KiB> for Tables {
    fn allocate_frame(&mut self) -> Option<PhysFrame> {
        Some(PhysFrame::containing_address(PhysAddr::new(Frame::dirty().ok()?.into_address())))
    }
}
