//! Takes the machine over from QEMU, whose device tree says where memory and the archive are.

use abi::archive::Manifest;
use abi::clock::{Clock, NANOS_PER_SECOND};
use core::{arch::global_asm, ops::Range};
use fdt::Fdt;

use super::kernel_map::{self, TO_PHYSICAL, direct, kernel_image};
use super::{cpu, entry, gic, mmu};
use crate::frames::{self, Archive};
use crate::{clock, devices, heap, kernel::kernel_boot};

// SAFETY: boot.s runs once, before any Rust, and uses only memory that it declares.
global_asm!(
    include_str!("boot.s"),
    start = sym start,
    TO_PHYSICAL = const TO_PHYSICAL as i64,
    MEMORY_KINDS = const mmu::MEMORY_KINDS,
    TRANSLATION = const mmu::TRANSLATION,
    CONTROL = const cpu::CONTROL,
    TABLE = const mmu::TABLE,
    DEVICES = const kernel_map::DEVICES,
    RAM = const mmu::BLOCK | mmu::ACCESSED | mmu::CACHED,
);

extern "C" fn start(device_tree: u64) -> ! {
    entry::init();
    cpu::init();

    let (ram, archive) = find_memory(device_tree);
    let usable = [kernel_image().end - TO_PHYSICAL..archive.start, archive.end..ram.end];
    frames::init(usable.into_iter(), archive.end - archive.start, ram.clone());
    heap::init();
    kernel_map::init(ram);
    gic::init();

    let archive = Archive(archive);
    let manifest = Manifest::decode(archive.bytes()).expect("a bad archive");
    // Unlike x86's, this counter states its own speed.
    let scale = (NANOS_PER_SECOND << 32) / read_register!("cntfrq_el0");
    clock::init(Clock { ticks_at_boot: cpu::ticks(), scale, date_at_boot: manifest.launch.date });
    kernel_boot(devices::open(manifest, archive))
}

/// The physical addresses of RAM, and of the archive in it.
fn find_memory(device_tree: u64) -> (Range<u64>, Range<u64>) {
    // SAFETY: QEMU wrote it, boot.s mapped it, and no memory has been handed out yet.
    let tree = unsafe { Fdt::from_ptr(direct(device_tree)) }.expect("a bad device tree");
    let ram = tree.memory().regions().next().expect("no memory");
    let chosen = |name: &str| {
        let value = tree.find_node("/chosen").and_then(|node| node.property(name)?.as_usize());
        value.expect("no archive to run") as u64
    };
    let start = ram.starting_address as u64;
    (
        start..start + ram.size.unwrap_or(0) as u64,
        chosen("linux,initrd-start")..chosen("linux,initrd-end"),
    )
}
