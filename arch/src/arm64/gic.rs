//! The interrupt controller, a GICv2. Its distributor gathers the lines, and its CPU interface hands over
//! one interrupt at a time.

use abi::arm64::interrupt;
use core::ptr::NonNull;
use volatile::VolatilePtr;

use super::direct;
use crate::sync::Global;

const DISTRIBUTOR: u64 = 0x0800_0000;
const ENABLE_BITS: u64 = DISTRIBUTOR + 0x100;
const PRIORITY_BYTES: u64 = DISTRIBUTOR + 0x400;
const TARGET_BYTES: u64 = DISTRIBUTOR + 0x800;
const INTERFACE: u64 = 0x0801_0000;
const PRIORITY_MASK: u64 = INTERFACE + 0x04;
const ACKNOWLEDGE: u64 = INTERFACE + 0x0c;
const END_OF_INTERRUPT: u64 = INTERFACE + 0x10;

static IN_HAND: Global<u32> = Global::new(0);

pub(super) fn init() {
    register(DISTRIBUTOR).write(1);
    register(PRIORITY_MASK).write(0xff); // lets every priority through
    register(INTERFACE).write(1);
    // A higher number is less urgent. If the timer came first, one that fires again and again could starve a device.
    register(PRIORITY_BYTES + interrupt::TIMER / 4 * 4).write(0x80 << (interrupt::TIMER % 4 * 8));
    enable(interrupt::TIMER);
}

/// Sends it to the first CPU.
pub(super) fn enable(number: u64) {
    register(TARGET_BYTES + number / 4 * 4).write(0x0101_0101);
    register(ENABLE_BITS + number / 32 * 4).write(1 << (number % 32));
}

/// All interrupts come through one slot of the vector table, so this is how we learn which it is.
pub(super) fn acknowledge() -> u64 {
    IN_HAND.set(register(ACKNOWLEDGE).read());
    IN_HAND.get() as u64
}

/// Until it hears this, the GIC holds back further interrupts.
pub fn end_of_interrupt() {
    if IN_HAND.get() as u64 == interrupt::TIMER {
        super::irq::stop_timer();
    }
    register(END_OF_INTERRUPT).write(IN_HAND.get());
}

/// Volatile, because the compiler must neither drop nor merge accesses to a device.
fn register(physical: u64) -> VolatilePtr<'static, u32> {
    // SAFETY: every caller names a register above, and the direct map has them all.
    unsafe { VolatilePtr::new(NonNull::new_unchecked(direct(physical))) }
}
