//! ARM64's trap frame, and what else a trace says in that machine's own terms.

use serde::{Deserialize, Serialize};

/// The registers of interrupted code, as they lie on the kernel stack. The CPU pushes nothing at all.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrapFrame {
    // Stored by entry.s.
    pub x: [u64; 31],
    /// A program's is SP_EL0.
    pub sp: u64,
    /// From ELR_EL1.
    pub pc: u64,
    /// From SPSR_EL1.
    pub pstate: u64,
    // Filled in by the Rust that entry.s calls.
    /// The syndrome: why the CPU came here. An interrupt has none, and gets 0.
    pub esr: u64,
    /// The address that an abort was about.
    pub far: u64,
    /// A call's number, or an interrupt's.
    pub number: u64,
    /// A call's first argument, since its result takes X0.
    pub old_x0: u64,
}

impl TrapFrame {
    pub fn level(&self) -> u64 {
        self.pstate >> 2 & 3
    }

    pub fn is_interrupt(&self) -> bool {
        self.esr == 0
    }

    pub fn class(&self) -> u64 {
        self.esr >> 26 & 0x3f
    }

    /// Which slot of the vector table the CPU came through.
    pub fn slot(&self) -> u64 {
        let group = if self.level() == 0 { slot::FROM_PROGRAM } else { slot::FROM_KERNEL };
        group + if self.is_interrupt() { slot::INTERRUPT } else { 0 }
    }

    /// The C calling convention, with nothing changed.
    pub fn arguments(&self) -> [u64; 6] {
        [self.x[0], self.x[1], self.x[2], self.x[3], self.x[4], self.x[5]]
    }
}

/// Offsets into the vector table. Each group starts with its slot for a call or a fault.
pub mod slot {
    pub const FROM_KERNEL: u64 = 0x200;
    pub const FROM_PROGRAM: u64 = 0x400;
    pub const INTERRUPT: u64 = 0x80;
}

/// The top six bits of a syndrome.
pub mod class {
    /// Any instruction that this level does not have.
    pub const UNKNOWN: u64 = 0x00;
    pub const WAIT: u64 = 0x01;
    pub const SYSTEM_CALL: u64 = 0x15;
    pub const SYSTEM_REGISTER: u64 = 0x18;
    pub const INSTRUCTION_ABORT: u64 = 0x20;
    pub const KERNEL_INSTRUCTION_ABORT: u64 = 0x21;
    pub const PC_ALIGNMENT: u64 = 0x22;
    pub const DATA_ABORT: u64 = 0x24;
    pub const KERNEL_DATA_ABORT: u64 = 0x25;
    pub const SP_ALIGNMENT: u64 = 0x26;
    pub const STEP: u64 = 0x32;
    pub const BREAKPOINT: u64 = 0x3c;
}

/// The rest of an abort's syndrome. In the first two kinds of status, the low two bits name a level of
/// the page table.
pub mod abort {
    pub const STATUS: u64 = 0x3f;
    pub const TRANSLATION: u64 = 0x04;
    pub const PERMISSION: u64 = 0x0c;
    pub const ALIGNMENT: u64 = 0x21;
    pub const WRITE: u64 = 1 << 6;
    pub const CACHE_MAINTENANCE: u64 = 1 << 8;
}

/// Bits of PSTATE.
pub mod pstate {
    pub const INTERRUPTS_OFF: u64 = 1 << 7;
    pub const STEP: u64 = 1 << 21;
    /// "Privileged access never": EL1 can't touch a program's pages.
    pub const PAN: u64 = 1 << 22;
    pub const CONDITIONS: u64 = 0xf << 28;
}

/// The interrupt controller's numbers, as QEMU's board wires them.
pub mod interrupt {
    pub const TIMER: u64 = 27;
    pub const DISK: u64 = 35;
    pub const CHANNEL: u64 = 36;
    pub const SPURIOUS: u64 = 1023;
}

/// The CPU at one end of a crossing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registers {
    pub frame: TrapFrame,
    /// From CurrentEL, as the kernel itself reads it.
    pub kernel_level: u64,
}

/// Read back from the CPU with `mrs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CpuSetup {
    pub vbar: u64,
    pub ttbr1: u64,
    pub sctlr: u64,
}
