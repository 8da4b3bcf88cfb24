//! x86-64's part in counting a program's instructions.

use abi::x86_64::{TrapFrame, vector};
use core::arch::asm;

use super::{UserContext, apic, entry, pti};
use crate::icount::NextStep;

/// Those in entry.s that come after RESTORE_REGISTERS has read the clock.
pub const EXIT_INSTRUCTIONS: u64 = 7;

/// Those in entry.s and pti.s, until SAVE_REGISTERS has read the clock.
pub fn entry_instructions(user: &UserContext) -> u64 {
    let (plain, for_pti) = match user.frame().vector {
        vector::SYSTEM_CALL => (14, 7),
        number if number < 32 && entry::HAS_ERROR_CODE >> number & 1 != 0 => (7, 18),
        _ => (8, 18),
    };
    if pti::is_on() { plain + for_pti } else { plain }
}

/// Returns the tick at which it will fire.
pub fn start_timer(ticks: u64) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: the same write as in `apic::start_timer`. It is assembly so that the clock is read right after it.
    unsafe {
        asm!("mov [{}], {:e}", "rdtsc", in(reg) apic::timer_register(), in(reg) ticks,
             out("eax") low, out("edx") high, options(nostack));
    }
    ((high as u64) << 32 | low as u64) + ticks
}

pub fn stop_timer() {
    apic::start_timer(0);
}

/// Once the timer has fired, nothing can take its interrupt back.
pub fn is_timer_pending() -> bool {
    apic::is_requested(vector::TIMER)
}

pub fn registers(user: &UserContext) -> [u64; 18] {
    let TrapFrame { rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, rflags, .. } = user.frame();
    let TrapFrame { r8, r9, r10, r11, r12, r13, r14, r15, .. } = user.frame();
    [rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip, rflags]
}

// An interrupt makes no difference to any instruction of this machine.

pub fn note_entry(_: &UserContext, _instructions_run: u64) {}

pub fn prepare_step(_: &UserContext) -> NextStep {
    NextStep::RunFreely
}
