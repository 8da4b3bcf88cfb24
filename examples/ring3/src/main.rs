//! A small kernel that runs programs in ring 3.
//!
//! `kernel_main` sets the machine up and starts the first program. After that the kernel runs only
//! when a program makes a system call, causes an exception, or is interrupted.

#![no_std]
#![no_main]

mod address_space;
mod console;
mod demo;
mod elf;
mod entry;
mod fpu;
mod frames;
mod gdt;
mod idt;
mod power;
mod process;
mod ramdisk;
mod scheduler;
mod syscall;
mod table;
mod timer;
mod trap;
mod uaccess;

use bootloader_api::BootInfo;
use bootloader_api::config::{BootloaderConfig, Mapping};
use core::panic::PanicInfo;

/// All of physical memory is mapped from this address on, so the kernel can reach any frame.
const DIRECT_MAP: u64 = 0xffff_8000_0000_0000;

/// The boot loader reads this from the kernel's file. It keeps its mappings in the upper half.
const CONFIG: BootloaderConfig = {
    let mut config = BootloaderConfig::new_default();
    config.mappings.physical_memory = Some(Mapping::FixedAddress(DIRECT_MAP));
    config.mappings.dynamic_range_start = Some(0xffff_9000_0000_0000);
    config
};

bootloader_api::entry_point!(kernel_main, config = &CONFIG);

/// The boot loader calls this in ring 0, in 64-bit mode, with paging on and interrupts off.
fn kernel_main(boot: &'static mut BootInfo) -> ! {
    console::init();
    println!("[kernel] booted, with a ramdisk of {} bytes", boot.ramdisk_len);

    gdt::init();
    idt::init();
    frames::init(&boot.memory_regions);
    entry::init();
    uaccess::init();
    fpu::init();
    timer::init();

    let mut archive = ramdisk::contents(boot);
    if archive.is_empty() {
        archive = demo::archive();
    }
    while let Some((name, file)) = ramdisk::next_file(&mut archive) {
        if let Err(reason) = scheduler::add(name, file) {
            println!("[kernel] cannot load {name}: {reason}");
        }
    }
    scheduler::run_next()
}

/// A panic is a bug in the kernel. Nothing that a program does may cause one.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    println!("[kernel] {info}");
    power::off(power::FAILURE)
}
