//! The floating-point and vector registers. The kernel is compiled not to use them, so a crossing
//! leaves them alone, and only a context switch or a signal has to save them.

use core::arch::global_asm;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

// SAFETY: these follow the C calling convention, and touch only the state that they are given.
global_asm!(
    ".arch armv8-a+fp+simd",
    ".macro EACH_FOUR do",
    "    \\do {{v0.2d-v3.2d}}, [x0], #64;    \\do {{v4.2d-v7.2d}}, [x0], #64",
    "    \\do {{v8.2d-v11.2d}}, [x0], #64;   \\do {{v12.2d-v15.2d}}, [x0], #64",
    "    \\do {{v16.2d-v19.2d}}, [x0], #64;  \\do {{v20.2d-v23.2d}}, [x0], #64",
    "    \\do {{v24.2d-v27.2d}}, [x0], #64;  \\do {{v28.2d-v31.2d}}, [x0], #64",
    ".endm",
    ".global save_fpu, load_fpu",
    "save_fpu:",
    "    EACH_FOUR st1",
    "    mrs x1, fpsr; mrs x2, fpcr; stp w1, w2, [x0]",
    "    ret",
    "load_fpu:",
    "    EACH_FOUR ld1",
    "    ldp w1, w2, [x0]; msr fpsr, x1; msr fpcr, x2",
    "    ret",
);

// SAFETY: as declared above. Compiled kernel code uses none of these registers, and any bits will load.
unsafe extern "C" {
    safe fn save_fpu(to: &mut FpuState);
    safe fn load_fpu(from: &FpuState);
}

/// `struct user_fpsimd_state`, as ptrace shows it.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
pub struct FpuState {
    pub vectors: [u128; 32],
    /// FPSR and FPCR.
    pub status_and_control: [u32; 2],
    unused: [u32; 2],
}

pub fn reset() {
    FpuState::new_zeroed().load();
}

impl FpuState {
    pub fn current() -> FpuState {
        let mut state = FpuState::new_zeroed();
        state.save();
        state
    }

    pub fn save(&mut self) {
        save_fpu(self);
    }

    pub fn load(&self) {
        load_fpu(self);
    }
}
