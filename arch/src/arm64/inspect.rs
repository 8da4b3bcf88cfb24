//! Asks the CPU what state it is in, so that a trace shows what is in force and not what we meant.

use abi::arm64::{self, CpuSetup, TrapFrame, class, interrupt};
use abi::trace::{Cause, Entry, Event, Registers, Return, Seen};
use alloc::vec::Vec;

use super::{Context, UserContext, cpu, exception};

impl UserContext {
    /// The kernel adds what it sees of the program's memory.
    pub fn describe_entry(&self, _fault_address: u64) -> Entry {
        Entry { frame_at: self.0.as_ptr() as u64, ..entry(&self.frame()) }
    }

    pub fn describe_return(&self) -> Return {
        Return {
            pc: self.pc(),
            sp: self.sp(),
            result: self.result(),
            registers: registers(&self.frame()),
        }
    }

    /// For an entry.s that may be wrong. The frame itself is in every entry.
    pub fn describe_stack(&self) -> Event {
        let (frame_at, stack_top) = (&raw const *self as u64, Context::running().stack.top);
        Event::Pushed { frame_at, stack_top, words: Vec::new() }
    }
}

pub(super) fn entry(frame: &TrapFrame) -> Entry {
    let cause = match exception::page_fault(frame) {
        Some((address, access)) => Cause::PageFault { address, access },
        None if frame.class() == class::SYSTEM_CALL => {
            Cause::Call { number: frame.number, arguments: frame.arguments() }
        }
        None if !frame.is_interrupt() => Cause::Fault,
        None if frame.number == interrupt::TIMER => Cause::Timer,
        None => Cause::Device,
    };
    Entry {
        cause,
        from_user: frame.level() == 0,
        pc: frame.pc,
        sp: frame.sp,
        frame_at: &raw const *frame as u64,
        page_table: cpu::page_table(),
        registers: registers(frame),
        space: 0,
        seen: Seen::default(),
    }
}

fn registers(frame: &TrapFrame) -> Registers {
    Registers::Arm64(arm64::Registers {
        frame: *frame,
        kernel_level: read_register!("currentel") >> 2,
    })
}

pub(super) fn cpu_setup() -> CpuSetup {
    CpuSetup {
        vbar: read_register!("vbar_el1"),
        ttbr1: read_register!("ttbr1_el1"),
        sctlr: read_register!("sctlr_el1"),
    }
}
