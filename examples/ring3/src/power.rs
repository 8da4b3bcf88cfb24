//! Ends the run.

use x86_64::instructions::{self, port::Port};

/// QEMU's isa-debug-exit device. QEMU exits when a value is written to it.
const EXIT_PORT: u16 = 0xf4;

pub const SUCCESS: u32 = 0x10;
pub const FAILURE: u32 = 0x11;

pub fn off(value: u32) -> ! {
    // SAFETY: a write to this port changes no memory.
    unsafe { Port::<u32>::new(EXIT_PORT).write(value) };

    // A real PC has no such device. Interrupts are off, so `hlt` stops its CPU.
    loop {
        instructions::hlt();
    }
}
