//! ringside: a small kernel about the boundary between user mode and kernel mode.
//!
//! Start with trap.rs. docs/architecture.md gives a reading order.

#![no_std]
#![no_main]
#![deny(unsafe_code)]

extern crate alloc;

/// Writes a line to the kernel's log, which `--kernel-log` shows.
macro_rules! log {
    ($($words:tt)*) => { $crate::arch::serial::print_line(format_args!($($words)*)) };
}

#[allow(unsafe_code)]
mod arch;
mod clock;
mod fault;
mod fs;
mod host;
mod init;
mod linux;
mod memory;
mod panic;
mod process;
mod random;
mod shutdown;
mod signal;
mod syscall;
mod timer;
mod trace;
mod trap;

use abi::archive::Manifest;
use arch::frames::{self, Archive};

/// arch/ has set up the CPU and memory. Set up the rest, and start the first process.
fn main(archive: Archive) -> ! {
    let Manifest { launch, entries } = Manifest::decode(archive.bytes()).expect("a bad archive");
    if launch.pti {
        arch::pti::enable();
    }
    host::init();
    clock::init(launch.date);
    random::init(launch.random_seed);
    memory::init();
    fs::init(&launch, entries, archive);
    log!("ringside: booted, with {} MiB free", frames::free_pages() / 256);
    init::start(launch)
}
