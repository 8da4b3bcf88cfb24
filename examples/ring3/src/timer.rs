//! The timer, with which the kernel takes the CPU back from a program that never makes a call.
//!
//! It is part of the CPU's own interrupt controller, the local APIC.

use core::ptr::NonNull;
use volatile::VolatilePtr;
use x86_64::PhysAddr;
use x86_64::instructions::port::Port;

use crate::{frames, idt};

// The APIC's registers are at physical addresses, as if they were memory.
const LOCAL_APIC: u64 = 0xfee0_0000;
const END_OF_INTERRUPT: u64 = 0xb0;
const SPURIOUS_VECTOR: u64 = 0xf0;
const TIMER_VECTOR: u64 = 0x320;
const TIMER_INITIAL_COUNT: u64 = 0x380;
const TIMER_DIVIDER: u64 = 0x3e0;

const APIC_ENABLED: u32 = 1 << 8;
const DIVIDE_BY_ONE: u32 = 0b1011;

/// In ticks of the timer. This is 10 ms in QEMU. A larger kernel measures how long a tick is.
const TIME_SLICE: u32 = 10_000_000;

pub fn init() {
    // A PC also has two older controllers, the PICs. The BIOS leaves their timer running on vector
    // 8, where it would look like a double fault.
    for mask_port in [0x21, 0xa1] {
        // SAFETY: this masks all of one PIC's interrupts, and does nothing else.
        unsafe { Port::<u8>::new(mask_port).write(0xff) };
    }
    register(SPURIOUS_VECTOR).write(APIC_ENABLED | idt::SPURIOUS as u32);
    register(TIMER_DIVIDER).write(DIVIDE_BY_ONE);
    register(TIMER_VECTOR).write(idt::TIMER as u32);
}

/// The timer counts down from this number, and fires once when it reaches 0.
pub fn start_time_slice() {
    register(TIMER_INITIAL_COUNT).write(TIME_SLICE);
}

/// Until the kernel acknowledges an interrupt, the APIC holds back the next one.
pub fn end_of_interrupt() {
    register(END_OF_INTERRUPT).write(0);
}

/// Volatile, because the compiler must not drop or merge writes to a device.
fn register(offset: u64) -> VolatilePtr<'static, u32> {
    let pointer = frames::pointer_to(PhysAddr::new(LOCAL_APIC + offset)).cast::<u32>();
    // SAFETY: the direct map covers the first 4 GiB, and every caller names a register.
    unsafe { VolatilePtr::new(NonNull::new_unchecked(pointer)) }
}
