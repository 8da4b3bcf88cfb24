//! Page-table isolation, the answer to Meltdown. Some CPUs let ring 3 read a kernel page for an
//! instant before they refuse, which is long enough to leak it. So the kernel is not mapped at all
//! while ring 3 runs: each process has a second page table, and every crossing changes CR3.

use abi::errno::Errno;
use x86_64::VirtAddr;
use x86_64::registers::control::{Cr4, Cr4Flags};
use x86_64::registers::model_specific::LStar;

use super::{frames::Frame, gdt, idt, kernel_map, sync::Global};

/// A page table with nothing in it but the entry code and what the CPU needs to get there. 0 if off.
static ENTRY_TABLE: Global<u64> = Global::new(0);

/// The running process's two tables, for pti.s.
#[unsafe(link_section = ".entry.data")]
pub(super) static KERNEL_CR3: Global<u64> = Global::new(0);
#[unsafe(link_section = ".entry.data")]
#[unsafe(no_mangle)] // for gdb
pub(super) static USER_CR3: Global<u64> = Global::new(0);

// SAFETY: labels in pti.s. Only their addresses are used.
unsafe extern "C" {
    static pti_syscall_entry: u8;
    static pti_trap_stubs: u8;
    static pti_return_by_iret: u8;
    static entry_stack_top: u8;
}

/// Call it before the first process is made.
pub fn enable() {
    ENTRY_TABLE.set(kernel_map::entry_only_table());
    // SAFETY: this only makes the TLB forget the kernel's pages too when CR3 changes, as it must.
    unsafe { Cr4::update(|cr4| cr4.remove(Cr4Flags::PAGE_GLOBAL)) };
    gdt::set_entry_stack(&raw const entry_stack_top as u64);
    LStar::write(VirtAddr::from_ptr(&raw const pti_syscall_entry));
    idt::init(&raw const pti_trap_stubs as u64);
}

pub(super) fn is_on() -> bool {
    ENTRY_TABLE.get() != 0
}

/// The page table that ring 3 runs under, if it is not the one that the kernel does.
pub fn user_cr3() -> Option<u64> {
    is_on().then(|| USER_CR3.get())
}

pub(super) fn way_out() -> Option<u64> {
    is_on().then_some(&raw const pti_return_by_iret as u64)
}

/// The top level of a process's second table. Its lower half is kept the same as the first's.
pub(super) fn new_user_root() -> Result<Option<Frame>, Errno> {
    is_on().then(|| kernel_map::new_root(ENTRY_TABLE.get())).transpose()
}
