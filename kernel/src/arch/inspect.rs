//! Asks the CPU how it is set up, so that a trace shows what is in force and not what we meant.

use abi::{PAGE_SIZE, trace::CpuSetup};
use alloc::vec::Vec;
use core::{arch::asm, slice};
use x86_64::instructions::segmentation::{CS, Segment};
use x86_64::instructions::tables::{sgdt, sidt};
use x86_64::registers::control::{Cr0, Cr4};
use x86_64::registers::model_specific::{Efer, LStar, SFMask, Star};
use x86_64::registers::rflags::{self, RFlags};

use super::gdt;

pub fn code_segment() -> u16 {
    CS::get_reg().0
}

pub fn is_smap_lifted() -> bool {
    rflags::read().contains(RFlags::ALIGNMENT_CHECK)
}

/// The top of this thread's kernel stack, and the words from `address` up to it, if that is near it.
pub fn kernel_stack_from(address: u64) -> (u64, Vec<u64>) {
    let top = gdt::kernel_stack();
    if !(top - PAGE_SIZE..top).contains(&address) {
        return (top, Vec::new());
    }
    // SAFETY: the stack is mapped, and we are on it or have just left it.
    let word = |at: u64| unsafe { (at as *const u64).read_unaligned() };
    (top, (address..=top - 8).step_by(8).map(word).collect())
}

pub fn cpu_setup() -> CpuSetup {
    let (gdt, idt) = (sgdt(), sidt());
    let (gdt_address, idt_address) = (gdt.base.as_u64(), idt.base.as_u64());
    let task_register: u16;
    // SAFETY: the tables are ours and as long as their limits say; the rest only reads registers.
    unsafe {
        asm!("str {:x}", out(reg) task_register, options(nomem, nostack));
        CpuSetup {
            gdt_address,
            gdt: slice::from_raw_parts(gdt_address as *const u64, (gdt.limit as usize + 1) / 8)
                .to_vec(),
            idt_address,
            idt: (0..(idt.limit as usize + 1) / 16)
                .map(|gate| (idt_address as *const [u64; 2]).add(gate).read_unaligned())
                .collect(),
            task_register,
            star: Star::MSR.read(),
            lstar: LStar::MSR.read(),
            sfmask: SFMask::MSR.read(),
            efer: Efer::read_raw(),
            cr0: Cr0::read_raw(),
            cr4: Cr4::read_raw(),
        }
    }
}
