//! What the bits of a page-table entry mean on x86-64, and how the CPU is told of a table.

use abi::errno::Errno;
use core::ops::Range;
use x86_64::{VirtAddr, instructions::tlb, structures::paging::PageTableFlags as Flags};

use super::kernel_map::{KERNEL_TABLE, load_table, new_root};
use super::pti;
use crate::{Rights, frames::Frame, pte::Pte};

const PRESENT: u64 = Flags::PRESENT.bits();
const WRITABLE: u64 = Flags::WRITABLE.bits();
const USER: u64 = Flags::USER_ACCESSIBLE.bits();
const NO_EXECUTE: u64 = Flags::NO_EXECUTE.bits();
/// The bits that name a frame.
pub const ADDRESS: u64 = 0x000f_ffff_ffff_f000;
/// For an entry that leads to another table. The strictest level wins, so these allow everything.
pub const TABLE: u64 = PRESENT | WRITABLE | USER;

/// What can be written or run can also be read. A PROT_NONE page keeps its frame but is not present:
/// clearing USER instead would leave it open to the kernel's copies.
pub fn bits(rights: Rights) -> u64 {
    USER | if rights.any() { PRESENT } else { 0 }
        | if rights.write { WRITABLE } else { 0 }
        | if rights.execute { 0 } else { NO_EXECUTE }
}

pub fn rights(entry: u64) -> Rights {
    let read = entry & PRESENT != 0;
    Rights { read, write: read && entry & WRITABLE != 0, execute: read && entry & NO_EXECUTE == 0 }
}

pub fn read_only(entry: u64) -> u64 {
    entry & !WRITABLE
}

/// The top level of a process's table. The kernel is in its upper half.
pub struct Root {
    frame: Frame,
    /// With page-table isolation, the one that ring 3 runs under.
    for_user: Option<Frame>,
}

impl Root {
    pub fn new() -> Result<Root, Errno> {
        Ok(Root { frame: new_root(KERNEL_TABLE.get())?, for_user: pti::new_user_root()? })
    }

    pub fn address(&self) -> u64 {
        self.frame.address()
    }

    pub fn load(&self) {
        load_table(self.address());
        if let Some(for_user) = &self.for_user {
            pti::use_tables(self.address(), for_user.address());
        }
    }

    /// The two roots lead to the same lower tables, so only their own entries need copying.
    pub fn entries_changed(&self, range: &Range<u64>) {
        let Some(for_user) = &self.for_user else { return };
        for index in range.start >> 39..=range.end >> 39 {
            Pte(for_user.address() + 8 * index).set(Pte(self.address() + 8 * index).get());
        }
    }
}

pub fn load_no_process() {
    load_table(KERNEL_TABLE.get());
    pti::use_no_process();
}

pub fn flush_page(address: u64) {
    tlb::flush(VirtAddr::new_truncate(address));
}

pub fn flush_all() {
    tlb::flush_all();
}

/// x86's walker sees stores in the order that they were made.
pub fn finish_stores() {}

/// So does a device.
pub fn finish_stores_for_devices() {}

/// So does its fetching of instructions.
pub fn prepare_to_run(_: &Frame) {}

pub fn clear(frame: &Frame) {
    frame.zero(0..abi::PAGE_SIZE as usize);
}
