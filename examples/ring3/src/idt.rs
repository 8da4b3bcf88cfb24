//! The IDT says where the CPU goes for each exception and interrupt. Each has a number, its vector.

use spin::Once;
use x86_64::instructions::tables::lidt;
use x86_64::structures::{DescriptorTablePointer, idt::Entry};
use x86_64::{PrivilegeLevel, VirtAddr};

use crate::{entry, gdt};

// The CPU's exceptions are vectors 0 to 31.
pub const DOUBLE_FAULT: u64 = 8;
pub const PAGE_FAULT: u64 = 14;
// The kernel chooses what the others mean.
pub const TIMER: u64 = 32;
pub const SYSTEM_CALL: u64 = 0x80;
pub const SPURIOUS: u64 = 0xff;

/// An entry is called a gate.
type Table = [Entry<extern "C" fn()>; 256];

static IDT: Once<Table> = Once::new();

pub fn init() {
    let mut table: Table = [Entry::missing(); 256];
    for vector in 0..256 {
        // This makes an interrupt gate, so the CPU turns interrupts off as it passes through.
        // SAFETY: entry.s has a stub for every vector.
        let gate = unsafe { table[vector as usize].set_handler_addr(entry::stub(vector)) };

        if vector == DOUBLE_FAULT {
            // SAFETY: gdt.rs put a stack in this slot, and no other gate uses it.
            unsafe { gate.set_stack_index(gdt::DOUBLE_FAULT_SLOT) };
        }
        // A gate's privilege level (DPL) says which rings may use it with `int`. The others stay
        // closed, or a program could pretend to be a page fault or the timer.
        if vector == SYSTEM_CALL {
            gate.set_privilege_level(PrivilegeLevel::Ring3);
        }
    }

    let base = VirtAddr::from_ptr(IDT.call_once(|| table));
    // SAFETY: the table is complete, and lasts for ever.
    unsafe { lidt(&DescriptorTablePointer { base, limit: size_of::<Table>() as u16 - 1 }) };
}

pub fn exception_name(vector: u64) -> &'static str {
    match vector {
        0 => "divide error",
        1 => "debug exception",
        3 => "breakpoint",
        6 => "invalid opcode",
        DOUBLE_FAULT => "double fault",
        12 => "stack fault",
        13 => "general protection fault",
        PAGE_FAULT => "page fault",
        _ => "exception",
    }
}
