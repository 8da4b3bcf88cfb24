//! x86-64's trap frame, and what else a trace says in that machine's own terms.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// The registers of interrupted code, as they lie on the kernel stack. All three kinds of entry build this one
/// frame. The stack grows down, so read it from the bottom up.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrapFrame {
    // Pushed by SAVE_REGISTERS in entry.s.
    pub r15: u64,
    pub r14: u64,
    pub r13: u64,
    pub r12: u64,
    pub r11: u64,
    pub r10: u64,
    pub r9: u64,
    pub r8: u64,
    pub rbp: u64,
    pub rdi: u64,
    pub rsi: u64,
    pub rdx: u64,
    pub rcx: u64,
    pub rbx: u64,
    pub rax: u64,
    /// Which kind of entry: an exception, an interrupt, or `vector::SYSTEM_CALL`.
    pub vector: u64,
    /// An exception's error code. A system call keeps its number here, since its result takes RAX.
    pub error_code: u64,
    // Pushed by the CPU for an exception or interrupt, and by the stub for `syscall`.
    pub rip: u64,
    pub cs: u64,
    pub rflags: u64,
    pub rsp: u64,
    pub ss: u64,
}

impl TrapFrame {
    /// The low two bits of CS are the privilege level.
    pub fn is_from_ring3(&self) -> bool {
        self.cs & 3 == 3
    }

    /// The C calling convention, but with R10 for RCX, which `syscall` overwrites.
    pub fn arguments(&self) -> [u64; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }
}

/// Indexes into the IDT. The CPU fixes the first 32; the kernel chooses the rest.
pub mod vector {
    pub const DIVIDE_ERROR: u64 = 0;
    pub const DEBUG: u64 = 1;
    pub const NMI: u64 = 2;
    pub const BREAKPOINT: u64 = 3;
    pub const OVERFLOW: u64 = 4;
    pub const INVALID_OPCODE: u64 = 6;
    pub const DOUBLE_FAULT: u64 = 8;
    pub const SEGMENT_NOT_PRESENT: u64 = 11;
    pub const STACK_FAULT: u64 = 12;
    pub const GENERAL_PROTECTION: u64 = 13;
    pub const PAGE_FAULT: u64 = 14;
    pub const X87_ERROR: u64 = 16;
    pub const ALIGNMENT_CHECK: u64 = 17;
    pub const MACHINE_CHECK: u64 = 18;
    pub const SIMD_ERROR: u64 = 19;
    pub const FIRST_INTERRUPT: u64 = 32;
    pub const TIMER: u64 = 32;
    pub const CHANNEL: u64 = 33;
    pub const DISK: u64 = 34;
    pub const SPURIOUS: u64 = 255;
    /// Past the end of the IDT, which `syscall` does not use.
    pub const SYSTEM_CALL: u64 = 256;
}

/// The CPU at one end of a crossing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registers {
    pub frame: TrapFrame,
    /// CS as the kernel itself reads it.
    pub kernel_cs: u16,
    /// With page-table isolation: the CR3 that ring 3 has instead of the kernel's.
    pub user_cr3: Option<u64>,
    /// Would the stub leave by `sysretq`?
    pub by_sysret: bool,
}

/// Read back from the CPU with `sgdt`, `sidt`, `str` and `rdmsr`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CpuSetup {
    pub gdt_address: u64,
    pub gdt: Vec<u64>,
    pub idt_address: u64,
    pub idt: Vec<[u64; 2]>,
    pub task_register: u16,
    pub star: u64,
    pub lstar: u64,
    pub sfmask: u64,
    pub efer: u64,
    pub cr0: u64,
    pub cr4: u64,
}
