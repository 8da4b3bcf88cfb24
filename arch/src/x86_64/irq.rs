//! Interrupts, as the kernel sees them.

use abi::x86_64::{TrapFrame, vector};
use core::arch::asm;
use x86_64::registers::rflags::RFlags;

use super::apic;
use crate::{icount, sync::Global};

pub use abi::x86_64::vector::{CHANNEL, DISK, TIMER};
pub use apic::end_of_interrupt;

/// Times 2^32.
pub(super) static TIMER_TICKS_PER_NANO: Global<u64> = Global::new(0);
static WOKEN_BY: Global<u64> = Global::new(vector::SPURIOUS);

/// Interrupts once, after `nanos`. A wait too long for the APIC's counter ends early.
pub fn set_timer(nanos: u64) {
    if icount::is_on() {
        return; // `--schedule` has taken the timer over
    }
    let ticks = (nanos as u128 * TIMER_TICKS_PER_NANO.get() as u128) >> 32;
    apic::start_timer((ticks + 1).min(u32::MAX as u128) as u32);
}

/// Halts until an interrupt comes, and returns its number. `sti` takes effect one instruction late, so
/// none can slip in before the `hlt` and leave us asleep with work to do.
pub fn wait() -> u64 {
    // SAFETY: the handler runs inside this block, and may write any memory. So this is not the x86_64 crate's
    // `enable_and_hlt`, which promises the compiler that no memory changes.
    unsafe { asm!("sti", "hlt", "cli") };
    WOKEN_BY.replace(vector::SPURIOUS)
}

/// Ends the `hlt` above with interrupts off, so that a second can't come before this one is handled.
pub(super) fn end_wait(frame: &mut TrapFrame) {
    WOKEN_BY.set(frame.vector);
    frame.rflags &= !RFlags::INTERRUPT_FLAG.bits();
}
