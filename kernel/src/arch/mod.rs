//! Everything that touches the hardware. All assembly and all `unsafe` live here, behind safe types.
//!
//! Two facts keep it simple: there is one CPU, and the kernel runs with interrupts off except while
//! it idles. So kernel code is never interrupted in the middle of anything.

pub mod apic;
pub mod backtrace;
mod boot;
pub mod calibrate;
pub mod channel;
pub mod context;
pub mod cpu;
pub mod disk;
pub mod entry;
pub mod fpu;
pub mod frames;
pub mod gdt;
pub mod heap;
mod idt;
pub mod inspect;
mod kernel_map;
mod loader;
pub mod page_table;
pub mod plain;
pub mod pti;
pub mod quirk;
pub mod screen;
pub mod serial;
mod stack;
pub mod sync;
pub mod uaccess;
mod virtio;

pub use kernel_map::USER_END;

use bootloader_api::BootInfo;

/// Takes the machine over from the loader.
fn init(boot: &BootInfo) {
    serial::init();
    gdt::init();
    idt::init(entry::plain_trap_stubs());
    entry::init();
    cpu::enable_protection();
    fpu::init();
    frames::init(boot);
    heap::init();
    kernel_map::init(boot);
    screen::init();
    apic::init();
}
