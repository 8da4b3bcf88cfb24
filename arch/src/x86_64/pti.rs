//! Page-table isolation, the answer to Meltdown. Some CPUs let ring 3 read a kernel page for an
//! instant before they refuse, which is long enough to leak it. So the kernel is not mapped at all
//! while ring 3 runs: each process has a second page table, and every crossing changes CR3.

use abi::errno::Errno;
use x86_64::VirtAddr;
use x86_64::registers::control::{Cr4, Cr4Flags};
use x86_64::registers::model_specific::LStar;

use super::{UserContext, idt, kernel_map};
use crate::{frames::Frame, sync::Global};

/// A page table with nothing in it but the entry code and what the CPU needs to get there. 0 if off.
static ENTRY_TABLE: Global<u64> = Global::new(0);

/// The running process's two tables, for pti.s.
#[unsafe(link_section = ".entry.data")]
pub(super) static KERNEL_CR3: Global<u64> = Global::new(0);
#[unsafe(link_section = ".entry.data")]
pub(super) static USER_CR3: Global<u64> = Global::new(0);

// SAFETY: as declared in pti.s. Of the labels, only the addresses are used.
unsafe extern "C" {
    static pti_syscall_entry: u8;
    static pti_trap_stubs: u8;
    fn pti_leave(frame: &UserContext, result: bool) -> !;
}

/// Only at boot, so every page table is made afterwards, and has two roots.
pub(super) fn enable() {
    ENTRY_TABLE.set(kernel_map::entry_only_table());
    use_no_process();
    // SAFETY: this only makes the TLB forget the kernel's pages too when CR3 changes, as it must.
    unsafe { Cr4::update(|cr4| cr4.remove(Cr4Flags::PAGE_GLOBAL)) };
    LStar::write(VirtAddr::from_ptr(&raw const pti_syscall_entry));
    idt::init(&raw const pti_trap_stubs as u64);
}

pub(super) fn use_tables(kernels: u64, users: u64) {
    KERNEL_CR3.set(kernels);
    USER_CR3.set(users);
}

pub(super) fn use_no_process() {
    use_tables(kernel_map::KERNEL_TABLE.get(), ENTRY_TABLE.get());
}

pub(super) fn is_on() -> bool {
    ENTRY_TABLE.get() != 0
}

/// The page table that ring 3 runs under, if it is not the one that the kernel does.
pub(super) fn user_cr3() -> Option<u64> {
    is_on().then(|| USER_CR3.get())
}

/// Returns to the stub that made this frame, with `result`, but under the program's page table.
pub(super) fn return_to_stub(user: &UserContext, result: bool) -> ! {
    // SAFETY: a stub's `call` has put its return address just below the frame, and the functions
    // between it and us have nothing left to do.
    unsafe { pti_leave(user, result) }
}

/// The top level of a process's second table. Its lower half is kept the same as the first's.
pub(super) fn new_user_root() -> Result<Option<Frame>, Errno> {
    is_on().then(|| kernel_map::new_root(ENTRY_TABLE.get())).transpose()
}
