//! ARM64's part in a context switch: changing stacks, and the registers that a crossing leaves alone.

use abi::errno::Errno;
use core::arch::global_asm;

use super::{UserContext, exclusive, fpu::FpuState};
use crate::context;

/// Bits of MDSCR_EL1. The debug channel is a register that all processes would share.
const STEPPING: u64 = 1;
const NO_DEBUG_CHANNEL: u64 = 1 << 12;

// SAFETY: to its caller, switch_stacks is a C function that returns much later, so it need only
// keep the registers that a C function must.
global_asm!(
    ".global switch_stacks, thread_start",
    "switch_stacks:", // (save_sp_here: x0, load_sp: x1)
    "    stp x19, x20, [sp, #-96]!;  stp x21, x22, [sp, #16];  stp x23, x24, [sp, #32]",
    "    stp x25, x26, [sp, #48];    stp x27, x28, [sp, #64];  stp x29, x30, [sp, #80]",
    "    mov x2, sp",
    "    str x2, [x0]",
    "    mov sp, x1",
    "    ldp x29, x30, [sp, #80];    ldp x27, x28, [sp, #64];  ldp x25, x26, [sp, #48]",
    "    ldp x23, x24, [sp, #32];    ldp x21, x22, [sp, #16];  ldp x19, x20, [sp], #96",
    "    ret",
    "thread_start:", // a new thread's first `ret` lands here, just below its trap frame
    "    mov x0, sp",
    "    bl {begin}",
    "    b return_to_program",
    begin = sym begin,
);

// SAFETY: as declared above.
unsafe extern "C" {
    pub fn switch_stacks(save_sp_here: *mut u64, load_sp: u64);
    static thread_start: u8;
}

/// What a thread's stack would hold if it had called switch_stacks. The last is X30, the return address.
pub fn as_if_switched_out() -> [u64; 12] {
    [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, &raw const thread_start as u64]
}

extern "C" fn begin(user: &UserContext) {
    context::begin(user);
}

pub struct ThreadState {
    pub(super) fpu: FpuState,
    /// TPIDR_EL0, by which a thread finds its thread-local variables. It needs no call to set it.
    pub(super) tls: u64,
    is_stepping: bool,
    /// The address and the syndrome of the last exception that became a signal.
    pub(super) last_fault: [u64; 2],
}

impl ThreadState {
    pub fn inherit(tls: Option<u64>) -> Result<ThreadState, Errno> {
        let tls = tls.unwrap_or(read_register!("tpidr_el0"));
        Ok(ThreadState { fpu: FpuState::current(), tls, is_stepping: false, last_fault: [0; 2] })
    }

    pub fn save(&mut self) {
        self.fpu.save();
        self.tls = read_register!("tpidr_el0");
        self.is_stepping = is_stepping();
        exclusive::forget();
    }

    /// The CPU needs no note of the kernel stack: SP stays where `eret` leaves it.
    pub fn load(&self, _kernel_stack: u64) {
        self.fpu.load();
        set_tls(self.tls);
        set_stepping(self.is_stepping);
    }
}

pub(super) fn set_tls(address: u64) {
    // SAFETY: the kernel does not use it.
    unsafe { write_register!("tpidr_el0", address) };
}

pub(super) fn is_stepping() -> bool {
    read_register!("mdscr_el1") & STEPPING != 0
}

pub(super) fn set_stepping(is_stepping: bool) {
    let bits = NO_DEBUG_CHANNEL | if is_stepping { STEPPING } else { 0 };
    // SAFETY: these bits have no effect at EL1.
    unsafe { write_register!("mdscr_el1", bits) };
}
