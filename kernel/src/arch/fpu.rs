//! The floating-point and vector registers. The kernel is compiled not to use them, so a crossing
//! leaves them alone, and only a context switch or a signal has to save them.

use core::arch::{asm, x86_64::__cpuid};
use x86_64::registers::control::{Cr0, Cr0Flags, Cr4, Cr4Flags};
use x86_64::registers::xcontrol::{XCr0, XCr0Flags};

use super::{plain::Plain, sync::Global};

/// The register sets that XSAVE handles for us, or 0 on a CPU that has only FXSAVE.
static FEATURES: Global<u64> = Global::new(0);
/// The bits of MXCSR that this CPU has. Loading any other would fault.
static MXCSR_MASK: Global<u32> = Global::new(0);

/// The layout that XSAVE uses.
#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub struct FpuState {
    pub x87_control: u16,
    pub x87_status: u16,
    x87_last_instruction: [u32; 5],
    pub mxcsr: u32,
    mxcsr_mask: u32,
    x87_and_xmm: [u64; 54],
    /// The CPU ignores these. In a signal frame they say how much state follows.
    pub for_software: [u32; 12],
    sets_in_use: u64,
    header_reserved: [u64; 7],
    ymm_upper_halves: [u64; 32],
}

// SAFETY: only integers, in 832 bytes with no gaps. `load` copes with any values.
unsafe impl Plain for FpuState {}

pub(super) fn init() {
    let has = __cpuid(1).ecx;
    // SAFETY: every x86-64 has SSE, and XSAVE and AVX are turned on only if CPUID lists them.
    unsafe {
        Cr0::update(|cr0| {
            cr0.remove(Cr0Flags::EMULATE_COPROCESSOR | Cr0Flags::TASK_SWITCHED);
            cr0.insert(Cr0Flags::MONITOR_COPROCESSOR | Cr0Flags::NUMERIC_ERROR);
        });
        Cr4::update(|cr4| cr4.insert(Cr4Flags::OSFXSR | Cr4Flags::OSXMMEXCPT_ENABLE));
        if has & 1 << 26 != 0 {
            let mut sets = XCr0Flags::X87 | XCr0Flags::SSE;
            sets.set(XCr0Flags::AVX, has & 1 << 28 != 0);
            Cr4::update(|cr4| cr4.insert(Cr4Flags::OSXSAVE));
            XCr0::write(sets);
            FEATURES.set(sets.bits());
        }
    }
    MXCSR_MASK.set(FpuState::current().mxcsr_mask);
}

pub fn features() -> u64 {
    FEATURES.get()
}

impl FpuState {
    /// What a program or a signal handler starts with: all zero, and every exception masked.
    pub fn initial() -> FpuState {
        FpuState { x87_control: 0x37f, mxcsr: 0x1f80, ..FpuState::zeroed() }
    }

    pub fn current() -> FpuState {
        let mut state = FpuState::zeroed();
        state.save();
        // XRSTOR skips a set that was unused, and with it any change that a signal handler made.
        state.sets_in_use |= FEATURES.get() & (XCr0Flags::X87 | XCr0Flags::SSE).bits();
        state
    }

    pub(super) fn save(&mut self) {
        // SAFETY: the area is aligned, and large enough for the sets in FEATURES.
        unsafe {
            match FEATURES.get() {
                0 => asm!("fxsave64 [{}]", in(reg) self, options(nostack)),
                sets => {
                    asm!("xsave64 [{}]", in(reg) self, in("rax") sets, in("edx") 0, options(nostack))
                }
            }
        }
    }

    /// A signal handler can rewrite its saved state. Would the CPU take this without a fault?
    pub fn is_valid(&self) -> bool {
        self.mxcsr & !MXCSR_MASK.get() == 0
            && self.sets_in_use & !FEATURES.get() == 0
            && self.header_reserved.iter().all(|word| *word == 0)
    }

    pub fn load(&self) {
        assert!(self.is_valid());
        // SAFETY: the area is aligned and valid, and compiled kernel code uses none of these registers.
        unsafe {
            match FEATURES.get() {
                0 => asm!("fxrstor64 [{}]", in(reg) self, options(nostack)),
                sets => {
                    asm!("xrstor64 [{}]", in(reg) self, in("rax") sets, in("edx") 0, options(nostack))
                }
            }
        }
    }
}
