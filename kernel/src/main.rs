//! ringside: a small kernel about the boundary between user mode and kernel mode.
//!
//! Start with trap.rs. docs/reading.md follows a system call, a fault and a preemption through the source.

#![cfg_attr(target_os = "none", no_std, no_main)]
#![forbid(unsafe_code)]

extern crate alloc;
#[macro_use]
extern crate arch;

// The layers, from the top down. Each uses those below it. tests/layers.rs lists the few calls that go upward.
mod idle;

mod trap;

mod fault;

mod init;

mod observe;

mod table;

mod linux;

mod syscall;

mod signal;

mod process;

mod net;

mod fs;

mod memory;

mod sched;

mod trace;

mod host;

use abi::{archive::Manifest, trace::IDLE};
use arch::{Boot, frames};

// Lets arch call `boot`, `trap::trap` and three more. See arch/src/kernel.rs.
link_kernel!();

/// arch has set up the CPU, memory and the clock. Set up the rest, from the bottom layer up.
fn boot(Boot { manifest, archive, channel, disk, raw_disk }: Boot) -> ! {
    let Manifest { launch, entries, scheduling } = manifest;
    host::init(channel);
    memory::init();
    fs::init(if launch.has_root {
        linux::host_files::overlay(b"")
    } else {
        fs::ramfs::directory()
    });
    net::publish::init(&launch.published);
    fs::ext3::attach(disk);
    init::unpack(entries, archive);
    fs::device::init(launch.random_seed, raw_disk);
    linux::init(&launch);
    log!("ringside: booted, with {} MiB free", frames::free_pages() / 256);
    let first = init::first_thread(launch, scheduling);
    let idle = process::fork::kernel_thread(IDLE, idle::idle).expect("too little memory to boot");
    sched::scheduler::start(first, idle)
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), &'static str> {
    Err(
        "on the host, the kernel can only run its tests. `cargo kernel` builds it for a bare machine",
    )
}
