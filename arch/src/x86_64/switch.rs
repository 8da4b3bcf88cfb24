//! x86-64's part in a context switch: changing stacks, and the registers that a crossing leaves alone.

use abi::errno::Errno;
use core::arch::global_asm;

use super::tls::{self, Segments};
use super::{UserContext, entry, fpu::FpuState, gdt};
use crate::context;

// SAFETY: to its caller, switch_stacks is a C function that returns much later, so it need only
// keep the registers that a C function must.
global_asm!(
    ".global switch_stacks, thread_start",
    "switch_stacks:", // (save_rsp_here: rdi, load_rsp: rsi)
    "    push rbp; push rbx; push r12; push r13; push r14; push r15",
    "    mov [rdi], rsp",
    "    mov rsp, rsi", // from here on, the stack and its return address are the other thread's
    "    pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
    "    ret",
    r#".pushsection .entry.text, "ax""#,
    "thread_start:", // a new thread's first `ret` lands here, just below its trap frame
    "    mov rdi, rsp",
    "    call {begin}",
    "    jmp return_by_iret",
    ".popsection",
    begin = sym begin,
);

// SAFETY: as declared above.
unsafe extern "C" {
    pub fn switch_stacks(save_rsp_here: *mut u64, load_rsp: u64);
    static thread_start: u8;
}

/// What a thread's stack would hold if it had called switch_stacks: six registers, and RIP.
pub fn as_if_switched_out() -> [u64; 7] {
    [0, 0, 0, 0, 0, 0, &raw const thread_start as u64]
}

extern "C" fn begin(user: &UserContext) {
    context::begin(user);
    entry::leave(user, false);
}

pub struct ThreadState {
    pub(super) segments: Segments,
    pub(super) fpu: FpuState,
    /// The error code, vector and CR2 of the last exception that became a signal.
    pub(super) last_fault: [u64; 3],
}

impl ThreadState {
    pub fn inherit(tls: Option<u64>) -> Result<ThreadState, Errno> {
        let mut segments = Segments::current();
        if let Some(address) = tls {
            segments.fs_base = tls::check_base(address)?;
        }
        Ok(ThreadState { segments, fpu: FpuState::current(), last_fault: [0; 3] })
    }

    pub fn save(&mut self) {
        self.segments = Segments::current();
        self.fpu.save();
    }

    pub fn load(&self, kernel_stack: u64) {
        self.segments.load();
        self.fpu.load();
        gdt::set_kernel_stack(kernel_stack);
    }
}
