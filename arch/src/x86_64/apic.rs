//! The interrupt controllers. The CPU's local APIC has the timer; the I/O APIC passes on the
//! interrupts of devices.

use abi::x86_64::vector;
use core::ptr::NonNull;
use volatile::VolatilePtr;
use x86_64::instructions::port::Port;

use super::kernel_map::{direct, map_device};

const LOCAL_APIC: u64 = 0xfee0_0000;
const END_OF_INTERRUPT: u64 = LOCAL_APIC + 0xb0;
const SPURIOUS_VECTOR: u64 = LOCAL_APIC + 0xf0;
const REQUEST_BITS: u64 = LOCAL_APIC + 0x200;
const TIMER_VECTOR: u64 = LOCAL_APIC + 0x320;
const TIMER_INITIAL_COUNT: u64 = LOCAL_APIC + 0x380;
const TIMER_CURRENT_COUNT: u64 = LOCAL_APIC + 0x390;
const TIMER_DIVIDER: u64 = LOCAL_APIC + 0x3e0;
const APIC_ENABLED: u32 = 1 << 8;
const DIVIDE_BY_ONE: u32 = 0b1011;

const IO_APIC_SELECT: u64 = 0xfec0_0000;
const IO_APIC_DATA: u64 = IO_APIC_SELECT + 0x10;
const FIRST_ROUTE: u32 = 0x10;
const LEVEL_TRIGGERED: u32 = 1 << 15;

pub(super) fn init() {
    for mask_port in [0x21, 0xa1] {
        // SAFETY: this silences the PC's two older controllers, whose vectors clash with exceptions.
        unsafe { Port::<u8>::new(mask_port).write(0xff) };
    }
    map_device(LOCAL_APIC, 4096);
    map_device(IO_APIC_SELECT, 4096);
    register(SPURIOUS_VECTOR).write(APIC_ENABLED | vector::SPURIOUS as u32);
    register(TIMER_DIVIDER).write(DIVIDE_BY_ONE);
    register(TIMER_VECTOR).write(vector::TIMER as u32);
}

/// Interrupts once, after `count` of the timer's own ticks. 0 stops it.
pub(super) fn start_timer(count: u32) {
    register(TIMER_INITIAL_COUNT).write(count);
}

pub(super) fn timer_register() -> *mut u32 {
    direct(TIMER_INITIAL_COUNT)
}

pub(super) fn timer_count() -> u32 {
    register(TIMER_CURRENT_COUNT).read()
}

/// Is this interrupt waiting for the CPU to take it? Each register has 32 of the bits, and they are 16 bytes apart.
pub(super) fn is_requested(vector: u64) -> bool {
    register(REQUEST_BITS + vector / 32 * 16).read() >> (vector % 32) & 1 != 0
}

/// Until it hears this, the APIC holds back further interrupts.
pub fn end_of_interrupt() {
    register(END_OF_INTERRUPT).write(0);
}

/// Sends a PCI device's interrupt line to `vector`, on the first CPU.
pub(super) fn route(line: u8, vector: u64) {
    register(IO_APIC_SELECT).write(FIRST_ROUTE + 2 * line as u32);
    register(IO_APIC_DATA).write(LEVEL_TRIGGERED | vector as u32);
}

/// Volatile, because the compiler must neither drop nor merge accesses to a device.
fn register(physical: u64) -> VolatilePtr<'static, u32> {
    // SAFETY: every caller names a register above, and `init` mapped them.
    unsafe { VolatilePtr::new(NonNull::new_unchecked(direct(physical))) }
}
