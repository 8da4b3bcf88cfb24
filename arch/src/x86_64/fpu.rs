//! The floating-point and vector registers. The kernel is compiled not to use them, so a crossing
//! leaves them alone, and only a context switch or a signal has to save them.

use abi::errno::{EFAULT, EINVAL, Errno};
use abi::trace::UserAccess;
use core::arch::{asm, x86_64::__cpuid};
use x86_64::registers::control::{Cr0, Cr0Flags, Cr4, Cr4Flags};
use x86_64::registers::xcontrol::{XCr0, XCr0Flags};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{probe, sync::Global, uaccess::UserPtr};

pub const SIZE: usize = size_of::<FpuState>();
/// The CPU leaves 48 bytes here to software, and XSAVE wants the 64 after them zeroed.
pub const SOFTWARE_OFFSET: usize = 464;

/// The register sets that XSAVE handles for us, or 0 on a CPU that has only FXSAVE.
static FEATURES: Global<u64> = Global::new(0);

/// The layout that XSAVE uses.
#[repr(C, align(64))]
#[derive(FromBytes, IntoBytes, Immutable)]
pub struct FpuState {
    x87_control: u16,
    x87_status: u16,
    x87_last_instruction: [u32; 5],
    mxcsr: u32,
    rest: [u32; 201],
}

/// What a program or a signal handler starts with: all zero, and every exception masked.
const INITIAL: FpuState = FpuState {
    x87_control: 0x37f,
    x87_status: 0,
    x87_last_instruction: [0; _],
    mxcsr: 0x1f80,
    rest: [0; _],
};

// SAFETY: as declared in fpu.s.
unsafe extern "C" {
    fn save_fpu_to_user(area: u64, sets: u64) -> u64;
    fn load_fpu_from_user(area: u64, sets: u64) -> u64;
}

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
}

pub fn features() -> u64 {
    FEATURES.get()
}

pub fn reset() {
    INITIAL.load();
}

pub fn save_to_user(area: UserPtr) -> Result<(), Errno> {
    area.check(SIZE)?;
    // SAFETY: the range holds nothing of the kernel's, and a fault is fixed up.
    let worked = unsafe { save_fpu_to_user(area.0, FEATURES.get()) } == 0;
    probe::copy(UserAccess::SaveVectors, area.0, SIZE, if worked { SIZE } else { 0 });
    if worked { Ok(()) } else { Err(EFAULT) }
}

pub fn load_from_user(area: UserPtr) -> Result<(), Errno> {
    area.check(SIZE)?;
    // SAFETY: likewise, and compiled kernel code uses none of these registers.
    let worked = unsafe { load_fpu_from_user(area.0, FEATURES.get()) } == 0;
    probe::copy(UserAccess::LoadVectors, area.0, SIZE, if worked { SIZE } else { 0 });
    if worked { Ok(()) } else { Err(EFAULT) }
}

impl FpuState {
    pub fn current() -> FpuState {
        let mut state = INITIAL;
        state.save();
        state
    }

    /// The exceptions that are raised and not masked, in the x87 unit and in the SSE unit.
    pub fn unmasked_errors(&self) -> (u32, u32) {
        ((self.x87_status & !self.x87_control) as u32, self.mxcsr & !(self.mxcsr >> 7))
    }

    pub(super) fn for_tracer(&self) -> [u8; 512] {
        *self.as_bytes().first_chunk().expect("it starts with FXSAVE's area")
    }

    pub(super) fn set_by_tracer(&mut self, bytes: &[u8; 512]) -> Result<(), Errno> {
        // Loading a reserved bit of MXCSR would fault, in ring 0.
        if bytes[26..28] != [0, 0] {
            return Err(EINVAL);
        }
        self.as_mut_bytes()[..SOFTWARE_OFFSET].copy_from_slice(&bytes[..SOFTWARE_OFFSET]);
        self.as_mut_bytes()[512] |= 3; // or XRSTOR would take these two sets to be unused
        Ok(())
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

    pub(super) fn load(&self) {
        // SAFETY: it is INITIAL, came from `save` or was checked, and compiled kernel code uses none of these registers.
        unsafe {
            match FEATURES.get() {
                0 => asm!("fxrstor64 [{}]", in(reg) self, options(nostack, readonly)),
                sets => {
                    asm!("xrstor64 [{}]", in(reg) self, in("rax") sets, in("edx") 0, options(nostack, readonly))
                }
            }
        }
    }
}
