//! Interrupts, as the kernel sees them, and the CPU's own timer.

use abi::arm64::{TrapFrame, interrupt::SPURIOUS, pstate};
use abi::clock::NANOS_PER_SECOND;
use core::arch::asm;

use super::cpu;
use crate::{icount, sync::Global};

pub use super::gic::end_of_interrupt;
pub use abi::arm64::interrupt::{CHANNEL, DISK, TIMER};

static WOKEN_BY: Global<u64> = Global::new(SPURIOUS);

/// Interrupts once, after `nanos`. A wait of over a second ends early, so that the sum can't overflow.
pub fn set_timer(nanos: u64) {
    if icount::is_on() {
        return; // `--schedule` has taken the timer over
    }
    start_timer(nanos.min(NANOS_PER_SECOND) * read_register!("cntfrq_el0") / NANOS_PER_SECOND + 1);
}

/// Returns the tick at which it will fire.
pub(crate) fn start_timer(ticks: u64) -> u64 {
    let time = cpu::ticks() + ticks;
    // SAFETY: interrupts are off, so nothing happens until the kernel is ready for it.
    unsafe {
        write_register!("cntv_cval_el0", time);
        write_register!("cntv_ctl_el0", 1);
        asm!("isb", options(nostack));
    }
    time
}

/// The timer holds its line up for as long as its time is past.
pub(crate) fn stop_timer() {
    // SAFETY: as above.
    unsafe { asm!("msr cntv_ctl_el0, xzr", "isb", options(nostack)) };
}

/// Halts until an interrupt comes, and returns its number. `wfi` wakes even while they are masked, so
/// none can slip in before it and leave us asleep with work to do.
pub fn wait() -> u64 {
    // SAFETY: the handler only takes a note.
    unsafe { asm!("dsb sy", "wfi", "msr daifclr, #2", "isb", "msr daifset, #2") };
    WOKEN_BY.replace(SPURIOUS)
}

/// Goes back with interrupts off, so that a second can't come before this one is handled.
pub(super) fn end_wait(frame: &mut TrapFrame) {
    WOKEN_BY.set(frame.number);
    frame.pstate |= pstate::INTERRUPTS_OFF;
}
