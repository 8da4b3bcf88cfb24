//! What the bits of a page-table entry mean on ARM64, and how the CPU is told of a table.
//!
//! The CPU keeps nothing in step by itself: not its walker with our stores, nor its fetching of
//! instructions with its data cache. `dsb` waits until what came before is done, and `isb` throws away
//! the instructions that were fetched ahead.

use abi::{PAGE_SIZE, errno::Errno};
use core::{arch::asm, ops::Range};

use super::kernel_map::EMPTY_TABLE;
use crate::{Rights, frames::Frame};

const VALID: u64 = 1;
/// Above the last level, an entry is either a large block or leads to another table.
pub(super) const BLOCK: u64 = VALID;
pub const TABLE: u64 = VALID | 2;
pub(super) const PAGE: u64 = VALID | 2;
/// The second of MEMORY_KINDS, and the same for every observer. Without this, an entry is for a device.
pub(super) const CACHED: u64 = 1 << 2 | 3 << 8;
const USER: u64 = 1 << 6;
pub(super) const READ_ONLY: u64 = 1 << 7;
/// Without it, the first access would fault.
pub(super) const ACCESSED: u64 = 1 << 10;
/// The TLB may forget this entry and keep the kernel's.
const NOT_GLOBAL: u64 = 1 << 11;
pub(super) const NOT_FOR_EL1_TO_RUN: u64 = 1 << 53;
pub(super) const NOT_FOR_EL0_TO_RUN: u64 = 1 << 54;
/// The bits that name a frame.
pub const ADDRESS: u64 = 0x0000_ffff_ffff_f000;

/// For MAIR_EL1: a device's registers, and then ordinary memory.
pub(super) const MEMORY_KINDS: u64 = 0xff_04;
/// Addresses of 48 bits, and tables that are cached like other memory.
const EACH_HALF: u64 = (64 - 48) | 1 << 8 | 1 << 10 | 3 << 12;
/// For TCR_EL1: both halves, pages of 4 KiB in the upper one too, 40 physical bits, and the top byte of a
/// program's address ignored.
pub(super) const TRANSLATION: u64 = EACH_HALF | EACH_HALF << 16 | 2 << 30 | 2 << 32 | 1 << 37;

/// What can be written or run can also be read. A PROT_NONE page keeps its frame but is not valid.
pub fn bits(rights: Rights) -> u64 {
    let always = USER | CACHED | ACCESSED | NOT_GLOBAL | NOT_FOR_EL1_TO_RUN;
    always
        | if rights.any() { PAGE } else { 0 }
        | if rights.write { 0 } else { READ_ONLY }
        | if rights.execute { 0 } else { NOT_FOR_EL0_TO_RUN }
}

pub fn rights(entry: u64) -> Rights {
    let read = entry & VALID != 0;
    let (write, execute) = (entry & READ_ONLY == 0, entry & NOT_FOR_EL0_TO_RUN == 0);
    Rights { read, write: read && write, execute: read && execute }
}

pub fn read_only(entry: u64) -> u64 {
    entry | READ_ONLY
}

/// The top level of a process's table, for TTBR0_EL1. The kernel is not in it: it has TTBR1_EL1.
pub struct Root(Frame);

impl Root {
    pub fn new() -> Result<Root, Errno> {
        Frame::zeroed().map(Root)
    }

    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// By way of no table, so that the TLB never holds entries of two processes.
    pub fn load(&self) {
        load_no_process();
        // SAFETY: the kernel uses no low address but in a user copy.
        unsafe { asm!("msr ttbr0_el1, {}", "isb", in(reg) self.address(), options(nostack)) };
    }

    pub fn entries_changed(&self, _: &Range<u64>) {}
}

pub fn load_no_process() {
    // SAFETY: as above.
    unsafe { asm!("msr ttbr0_el1, {}", "isb", in(reg) EMPTY_TABLE.get(), options(nostack)) };
    flush_all();
}

pub fn flush_page(address: u64) {
    let page = address >> 12 & ((1 << 44) - 1);
    // SAFETY: the TLB is only a cache.
    unsafe {
        asm!("dsb nshst", "tlbi vaae1, {}", "dsb nsh", "isb", in(reg) page, options(nostack))
    };
}

/// Of the program's pages. This kernel gives every process the tag (ASID) 0.
pub fn flush_all() {
    // SAFETY: as above.
    unsafe { asm!("dsb nshst", "tlbi aside1, xzr", "dsb nsh", "isb", options(nostack)) };
}

pub fn finish_stores() {
    // SAFETY: it only waits.
    unsafe { asm!("dsb nshst", "isb", options(nostack)) };
}

pub fn finish_stores_for_devices() {
    // SAFETY: it only orders stores.
    unsafe { asm!("dmb oshst", options(nostack)) };
}

/// New code may still be in the data cache, and old code in the instruction cache.
pub fn prepare_to_run(frame: &Frame) {
    let line = 4 << (read_register!("ctr_el0") >> 16 & 15);
    // SAFETY: the lines are the frame's own, and cleaning one changes nothing that can be read.
    unsafe {
        for offset in (0..PAGE_SIZE as usize).step_by(line) {
            asm!("dc cvau, {}", in(reg) frame.span(0, 0).add(offset), options(nostack));
        }
        asm!("dsb nsh", "ic iallu", "dsb nsh", "isb", options(nostack));
    }
}

/// `dc zva` zeroes a whole block of the cache, and need not read it from memory first.
pub fn clear(frame: &Frame) {
    let block = 4 << (read_register!("dczid_el0") & 15);
    for offset in (0..PAGE_SIZE as usize).step_by(block) {
        // SAFETY: a block is at most 2 KiB, so it lies inside the frame.
        unsafe { asm!("dc zva, {}", in(reg) frame.span(0, 0).add(offset), options(nostack)) };
    }
}
