//! Booting from a disk image, where the `bootloader` crate has set up long mode, and describes the
//! machine by virtual addresses of its own choosing.

use bootloader_api::config::{BootloaderConfig, Mapping};
use bootloader_api::info::{BootInfo, MemoryRegion, MemoryRegionKind};
use core::arch::asm;

use super::boot::{MAX_REGIONS, start_kernel};
use super::kernel_map::{DIRECT_MAP, translate};
use super::screen;

static CONFIG: BootloaderConfig = {
    let mut config = BootloaderConfig::new_default();
    config.mappings.physical_memory = Some(Mapping::FixedAddress(DIRECT_MAP));
    config
};

bootloader_api::entry_point!(leave_its_stack, config = &CONFIG);

/// Its stack won't be in the kernel's own page tables.
fn leave_its_stack(boot: &'static mut BootInfo) -> ! {
    // SAFETY: boot.s set this stack aside, and nothing is on it. There is no coming back.
    unsafe {
        asm!("cli; lea rsp, [boot_stack_top]; xor ebp, ebp; call {}", sym start, in("rdi") boot, options(noreturn))
    }
}

extern "C" fn start(boot: &'static mut BootInfo) -> ! {
    if let Some(framebuffer) = boot.framebuffer.as_ref() {
        screen::describe(translate(framebuffer.buffer().as_ptr() as u64), framebuffer.info());
    }

    // UEFI's map is in many pieces, and the largest will do. The first MiB is full of firmware.
    boot.memory_regions
        .sort_unstable_by_key(|region| core::cmp::Reverse(region.end - region.start));
    let usable = boot
        .memory_regions
        .iter()
        .filter(|region| region.kind == MemoryRegionKind::Usable && region.start >= 1 << 20);
    let mut regions = [MemoryRegion::empty(); MAX_REGIONS];
    regions.iter_mut().zip(usable).for_each(|(ours, region)| *ours = *region);

    let archive = translate(boot.ramdisk_addr.into_option().expect("no archive to run"));
    start_kernel(regions, archive..archive + boot.ramdisk_len)
}
