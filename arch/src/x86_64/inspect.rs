//! Asks the CPU what state it is in, so that a trace shows what is in force and not what we meant.

use abi::PAGE_SIZE;
use abi::trace::{Cause, Entry, Event, Registers, Return, Seen};
use abi::x86_64::{self as x86, CpuSetup, TrapFrame, vector};
use alloc::vec::Vec;
use core::{arch::asm, slice};
use x86_64::instructions::segmentation::{CS, Segment};
use x86_64::instructions::tables::{sgdt, sidt};
use x86_64::registers::control::{Cr0, Cr4};
use x86_64::registers::model_specific::{Efer, LStar, SFMask, Star};

use super::{UserContext, cpu, entry::can_sysret, exception, gdt, pti};

impl UserContext {
    /// The kernel adds what it sees of the program's memory. CR2 may have changed since a page fault, so the kernel passes
    /// its address.
    pub fn describe_entry(&self, fault_address: u64) -> Entry {
        Entry { frame_at: self.0.as_ptr() as u64, ..entry(&self.frame(), fault_address) }
    }

    pub fn describe_return(&self) -> Return {
        Return {
            pc: self.pc(),
            sp: self.sp(),
            result: self.result(),
            registers: registers(&self.frame()),
        }
    }

    /// For a stub that may be wrong. This takes the frame's address on trust, and nothing else.
    pub fn describe_stack(&self) -> Event {
        let (frame_at, stack_top) = (&raw const *self as u64, gdt::kernel_stack());
        let mut words = Vec::new();
        if (stack_top - PAGE_SIZE..stack_top).contains(&frame_at) {
            // SAFETY: the stack is mapped, and we are on it or have just left it.
            let word = |at: u64| unsafe { (at as *const u64).read_unaligned() };
            words.extend((frame_at..=stack_top - 8).step_by(8).map(word));
        }
        Event::Pushed { frame_at, stack_top, words }
    }
}

pub(super) fn entry(frame: &TrapFrame, cr2: u64) -> Entry {
    let cause = match frame.vector {
        vector::SYSTEM_CALL => Cause::Call { number: frame.rax, arguments: frame.arguments() },
        vector::PAGE_FAULT => Cause::PageFault { address: cr2, access: exception::access(frame) },
        vector::TIMER => Cause::Timer,
        number if number >= vector::FIRST_INTERRUPT => Cause::Device,
        _ => Cause::Fault,
    };
    Entry {
        cause,
        from_user: frame.is_from_ring3(),
        pc: frame.rip,
        sp: frame.rsp,
        frame_at: &raw const *frame as u64,
        page_table: cpu::page_table(),
        registers: registers(frame),
        space: 0,
        seen: Seen::default(),
    }
}

fn registers(frame: &TrapFrame) -> Registers {
    Registers::X86_64(x86::Registers {
        frame: *frame,
        kernel_cs: CS::get_reg().0,
        user_cr3: pti::user_cr3(),
        by_sysret: frame.vector == vector::SYSTEM_CALL && can_sysret(frame),
    })
}

pub(super) fn cpu_setup() -> CpuSetup {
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
