//! The upper half of every address space. It has a table of its own, in TTBR1_EL1, so it is there whichever
//! process runs; but none of its pages is open to EL0.

use abi::{PAGE_SIZE, errno::Errno};
use core::{arch::asm, mem, ops::Range};

use super::mmu::{self, ACCESSED, ADDRESS, BLOCK, CACHED, PAGE, READ_ONLY, TABLE};
use super::mmu::{NOT_FOR_EL0_TO_RUN, NOT_FOR_EL1_TO_RUN};
use crate::{frames::Frame, pte::Pte, sync::Global};

/// Programs live below this.
pub const USER_END: u64 = 1 << 48;
/// Physical memory and devices, each at this plus its physical address.
pub const DIRECT_MAP: u64 = 0xffff_8000_0000_0000;
pub const KERNEL_STACKS: u64 = 0xffff_ffff_0000_0000;
/// From where the kernel is linked to where it is loaded, as kernel.ld has them.
pub(super) const TO_PHYSICAL: u64 = 0xffff_ffff_8000_0000 - 0x4000_0000;

const LARGE_PAGE: usize = 2 << 20;
const CODE: u64 = ACCESSED | CACHED | READ_ONLY | NOT_FOR_EL0_TO_RUN;
const DATA: u64 = ACCESSED | CACHED | NOT_FOR_EL0_TO_RUN | NOT_FOR_EL1_TO_RUN;
/// The board's devices are all in the first GiB. Their registers must not be cached, or read ahead.
pub(super) const DEVICES: u64 = BLOCK | DATA & !CACHED;

static KERNEL_TABLE: Global<u64> = Global::new(0);
/// For TTBR0_EL1 while there is no process.
pub(super) static EMPTY_TABLE: Global<u64> = Global::new(0);

// SAFETY: symbols from kernel.ld and boot.s. Only their addresses are used.
unsafe extern "C" {
    static boot_stack_guard: u8;
    static replace_kernel_table: u8;
    static kernel_start: u8;
    static rodata_start: u8;
    static data_start: u8;
    static kernel_end: u8;
}

pub fn direct<T>(physical: u64) -> *mut T {
    (DIRECT_MAP + physical) as *mut T
}

pub fn map_device(physical: u64, _size: u64) -> u64 {
    DIRECT_MAP + physical
}

pub(super) fn kernel_image() -> Range<u64> {
    &raw const kernel_start as u64..&raw const kernel_end as u64
}

pub fn kernel_code() -> Range<u64> {
    kernel_image().start..&raw const rodata_start as u64
}

/// Replaces boot.s's page tables with ones in which no address is both writable and executable.
pub(super) fn init(ram: Range<u64>) {
    for table in [&KERNEL_TABLE, &EMPTY_TABLE] {
        table.set(Frame::zeroed().expect("too little memory to boot").into_address());
    }
    let map = |address: u64, level: u32, entry: u64| {
        make_pte(address, level).expect("too little memory to boot").set(entry)
    };
    map(DIRECT_MAP, 3, DEVICES);
    for physical in ram.step_by(LARGE_PAGE) {
        map(DIRECT_MAP + physical, 2, physical | BLOCK | DATA);
    }
    for address in kernel_image().step_by(PAGE_SIZE as usize) {
        let flags = match address {
            _ if address == &raw const boot_stack_guard as u64 => continue,
            _ if kernel_code().contains(&address) => CODE,
            _ if address < &raw const data_start as u64 => DATA | READ_ONLY,
            _ => DATA,
        };
        map(address, 1, (address - TO_PHYSICAL) | PAGE | flags);
    }

    // SAFETY: boot.s still maps that function at its physical address, and the new table has all else that
    // is in use where the old one had it.
    unsafe {
        let replace: extern "C" fn(u64, u64) =
            mem::transmute(&raw const replace_kernel_table as u64 - TO_PHYSICAL);
        replace(KERNEL_TABLE.get(), EMPTY_TABLE.get());
        mmu::load_no_process();
        asm!("tlbi vmalle1", "dsb nsh", "isb"); // boot.s's entries were global
    }
}

/// The entry for an address at one level, where 1 is the last. The kernel's tables are never freed.
fn make_pte(address: u64, level: u32) -> Result<Pte, Errno> {
    let mut table = KERNEL_TABLE.get();
    for above in (level + 1..=4).rev() {
        let pte = Pte::of(table, above, address);
        if pte.get() == 0 {
            pte.fill(Frame::zeroed()?, TABLE);
        }
        table = pte.get() & ADDRESS;
    }
    Ok(Pte::of(table, level, address))
}

pub fn map_stack_page(address: u64) -> Result<(), Errno> {
    make_pte(address, 1)?.fill(Frame::dirty()?, PAGE | DATA);
    Ok(())
}

/// Safety: the page must come from `map_stack_page`, or be unmapped, and no thread may run on it.
pub unsafe fn unmap_stack_page(address: u64) {
    let _frame = make_pte(address, 1).map(Pte::take);
    mmu::flush_page(address);
}

pub fn is_mapped(address: u64) -> bool {
    // SAFETY: `at` only asks the MMU what a read would do.
    unsafe { asm!("at s1e1r, {}", "isb", in(reg) address, options(nostack)) };
    read_register!("par_el1") & 1 == 0
}
