//! Asks the CPU how it is set up, so that a trace shows what is in force and not what we meant.

use abi::trace::CpuSetup;
use core::{arch::asm, slice};
use x86_64::instructions::segmentation::{CS, Segment};
use x86_64::instructions::tables::{sgdt, sidt};
use x86_64::registers::control::{Cr0, Cr4};
use x86_64::registers::model_specific::{Efer, LStar, SFMask, Star};

pub fn code_segment() -> u16 {
    CS::get_reg().0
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
