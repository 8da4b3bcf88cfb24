//! The interrupt descriptor table (IDT): where the CPU goes for each exception and interrupt.

use abi::x86_64::vector;
use x86_64::instructions::tables::lidt;
use x86_64::structures::{DescriptorTablePointer, idt::Entry};
use x86_64::{PrivilegeLevel, VirtAddr};

use super::gdt;

type Table = [Entry<extern "C" fn()>; 256];

#[unsafe(link_section = ".entry.data")]
static mut IDT: Table = [Entry::missing(); 256];

/// `stubs` is the address of the first of 256, each 16 bytes long.
pub(super) fn init(stubs: u64) {
    let mut table: Table = [Entry::missing(); 256];
    // Each of the 256 vectors has a gate, which points to that vector's stub in entry.s.
    for number in 0..256 {
        let gate = &mut table[number as usize];
        // SAFETY: the stub is written for this vector. The gate is an interrupt gate, so the CPU
        // turns interrupts off on its way through.
        let options = unsafe { gate.set_handler_addr(VirtAddr::new(stubs + 16 * number)) };
        match number {
            // A gate's ring says who may use it with `int`. Without that, a program could forge a
            // page fault or a device's interrupt. Debuggers need `int3`.
            vector::BREAKPOINT | vector::OVERFLOW => {
                options.set_privilege_level(PrivilegeLevel::Ring3)
            }
            // SAFETY: gdt.rs gave this entry a stack, and no other vector uses it.
            vector::DOUBLE_FAULT => unsafe { options.set_stack_index(gdt::DOUBLE_FAULT_STACK) },
            // SAFETY: likewise.
            vector::NMI => unsafe { options.set_stack_index(gdt::NMI_STACK) },
            // Linux gives #DB a stack too, but we need not. Only a hardware breakpoint could
            // strike before the stub has changed stacks, and no program can set one here.
            _ => options,
        };
    }

    // SAFETY: interrupts are off, and the table is complete and lasts for ever.
    unsafe {
        IDT = table;
        let limit = size_of::<Table>() as u16 - 1;
        lidt(&DescriptorTablePointer { limit, base: VirtAddr::from_ptr(&raw const IDT) });
    }
}
