//! The floating-point and SSE registers. Every C compiler for x86-64 uses them.
//!
//! The kernel is compiled not to use them. So a system call need not save them, and only a switch
//! to another process does.

use core::arch::asm;
use x86_64::registers::control::{Cr0, Cr0Flags, Cr4, Cr4Flags};

/// SSE instructions are invalid opcodes until the kernel says that it will save their registers.
pub fn init() {
    let cr0 = Cr0::read() - Cr0Flags::EMULATE_COPROCESSOR - Cr0Flags::TASK_SWITCHED;
    // SAFETY: these bits affect only floating-point and SSE instructions.
    unsafe {
        // NUMERIC_ERROR and OSXMMEXCPT_ENABLE make an arithmetic error an ordinary exception.
        Cr0::write(cr0 | Cr0Flags::MONITOR_COPROCESSOR | Cr0Flags::NUMERIC_ERROR);
        Cr4::write(Cr4::read() | Cr4Flags::OSFXSR | Cr4Flags::OSXMMEXCPT_ENABLE);
    }
}

/// All of those registers, in the layout of `fxsave`.
#[repr(C, align(16))]
pub struct FpuState([u8; 512]);

impl FpuState {
    /// The two control registers start with every exception masked, so 1.0 / 0.0 gives infinity.
    pub fn new() -> FpuState {
        let mut bytes = [0; 512];
        bytes[0..2].copy_from_slice(&0x037f_u16.to_le_bytes()); // the x87 control word
        bytes[24..28].copy_from_slice(&0x1f80_u32.to_le_bytes()); // MXCSR
        FpuState(bytes)
    }

    pub fn save(&mut self) {
        // SAFETY: it writes 512 bytes, at an address that is a multiple of 16.
        unsafe { asm!("fxsave64 [{}]", in(reg) self) };
    }

    pub fn restore(&self) {
        // SAFETY: the bytes are from `new` or from `save`, so they are valid.
        unsafe { asm!("fxrstor64 [{}]", in(reg) self) };
    }
}
