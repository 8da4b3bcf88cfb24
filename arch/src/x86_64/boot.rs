//! Turns what QEMU's direct boot tells us into a `BootInfo`, the kernel's one boot contract.

use bootloader_api::info::{BootInfo, MemoryRegion, MemoryRegionKind};
use core::{arch::global_asm, ops::Range, slice};

use super::kernel_map::{DIRECT_MAP, KERNEL_BASE, direct, kernel_image};
use crate::kernel::kernel_boot;

// SAFETY: boot.s runs once, before any Rust, and uses only memory that it declares.
global_asm!(include_str!("boot.s"), KERNEL_BASE = const KERNEL_BASE as i64, start = sym start);

#[repr(C)]
struct StartInfo {
    magic: u32,
    version: u32,
    flags: u32,
    module_count: u32,
    modules: u64,
    command_line: u64,
    acpi_tables: u64,
    memory_map: u64,
    memory_map_length: u32,
}

#[repr(C)]
struct Span {
    address: u64,
    size: u64,
    kind: u32,
}

const RAM: u32 = 1;
pub(super) const MAX_REGIONS: usize = 16;
static mut REGIONS: [MemoryRegion; MAX_REGIONS] = [MemoryRegion::empty(); MAX_REGIONS];

extern "C" fn start(info_address: u64) -> ! {
    // SAFETY: the loader wrote these structures, boot.s mapped them, and the host always supplies
    // one module, the archive.
    let (archive, spans) = unsafe {
        let info = &*direct::<StartInfo>(info_address);
        (
            &*direct::<Span>(info.modules),
            slice::from_raw_parts(direct::<Span>(info.memory_map), info.memory_map_length as usize),
        )
    };

    // The map calls all RAM usable, though the kernel lies at its bottom and the archive at its top.
    let mut regions = [MemoryRegion::empty(); MAX_REGIONS];
    for (region, span) in regions.iter_mut().zip(spans.iter().filter(|span| span.kind == RAM)) {
        let start = span.address.max(kernel_image().end - KERNEL_BASE);
        let mut end = span.address + span.size;
        if (start..end).contains(&archive.address) {
            end = archive.address;
        }
        if start < end {
            *region = MemoryRegion { start, end, kind: MemoryRegionKind::Usable };
        }
    }
    start_kernel(regions, archive.address..archive.address + archive.size)
}

/// Both ways of booting meet here. The addresses are physical.
pub(super) fn start_kernel(regions: [MemoryRegion; MAX_REGIONS], archive: Range<u64>) -> ! {
    let kept = &raw mut REGIONS;
    // SAFETY: this runs once, so REGIONS has no other user.
    let kept: &'static mut [MemoryRegion] = unsafe { &mut *kept };
    kept.copy_from_slice(&regions);

    let mut boot = BootInfo::new(kept.into());
    boot.physical_memory_offset = Some(DIRECT_MAP).into();
    boot.ramdisk_addr = Some(DIRECT_MAP + archive.start).into();
    boot.ramdisk_len = archive.end - archive.start;
    kernel_boot(super::init(&boot))
}
