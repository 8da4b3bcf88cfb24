//! x86-64. Start with gdt.rs and idt.rs, and then entry.rs and entry.s.

mod apic;
mod boot;
mod calibrate;
pub mod console;
pub mod cpu;
mod entry;
mod exception;
mod fpu;
mod gdt;
pub(crate) mod icount;
mod idt;
mod inspect;
pub mod irq;
pub(crate) mod kernel_map;
mod loader;
pub(crate) mod mmu;
mod panic;
pub(crate) mod pci;
mod pti;
mod quirk;
pub mod registers;
mod screen;
mod signal_frame;
pub(crate) mod switch;
pub mod tls;
mod user_context;

pub use crate::devices::{channel::Channel, disk::Disk};
pub use crate::{context::Context, page_table::PageTable};
pub use kernel_map::USER_END;
pub(crate) use kernel_map::{DIRECT_MAP, KERNEL_STACKS, direct, map_device};
pub use user_context::UserContext;

use abi::archive::Manifest;
use bootloader_api::info::{BootInfo, MemoryRegionKind};
use core::arch::global_asm;

use crate::frames::{self, Archive};
use crate::{Boot, devices, heap};

pub const MACHINE_NAME: &str = "x86_64";
pub const ELF_MACHINE: u16 = linux_raw_sys::elf_uapi::EM_X86_64 as u16;
/// How many bytes `syscall` has.
pub const CALL_LENGTH: u64 = 2;
pub static VDSO: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/vdso.so"));

// SAFETY: these follow the C calling convention, and touch only the bytes that they are given.
global_asm!(include_str!("uaccess.s"), include_str!("fpu.s"), include_str!("string.s"));

// SAFETY: as declared in uaccess.s.
unsafe extern "C" {
    pub(crate) fn copy_user(to: *mut u8, from: *const u8, count: usize) -> usize;
    pub(crate) fn clear_user(to: *mut u8, count: usize) -> usize;
}

/// Takes the machine over from the loader.
fn init(boot: &BootInfo) -> Boot {
    console::init();
    gdt::init();
    idt::init(entry::plain_trap_stubs());
    entry::init();
    cpu::enable_protection();
    fpu::init();

    let usable = boot.memory_regions.iter().filter(|r| r.kind == MemoryRegionKind::Usable);
    let ranges = usable.map(|region| region.start..region.end);
    frames::init(ranges, boot.ramdisk_len, 0..kernel_map::memory_end(boot));
    heap::init();
    kernel_map::init(boot);
    screen::init();
    apic::init();

    let start = boot.ramdisk_addr.into_option().expect("no archive to run") - DIRECT_MAP;
    let archive = Archive(start..start + boot.ramdisk_len);
    let manifest = Manifest::decode(archive.bytes()).expect("a bad archive");
    if manifest.launch.pti {
        pti::enable();
    }
    calibrate::start_clocks(manifest.launch.date);
    devices::open(manifest, archive)
}
