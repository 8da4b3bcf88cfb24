//! Built on first use, outside this project: `bootloader` takes minutes, and needs unstable Rust.
//! usage: maker bios|uefi KERNEL ARCHIVE DISK

use std::{env, path::PathBuf};

fn main() {
    let [kind, kernel, archive, disk] = [1, 2, 3, 4].map(|index| PathBuf::from(env::args_os().nth(index).expect("four arguments")));
    let mut settings = bootloader::BootConfig::default();
    (settings.frame_buffer_logging, settings.serial_logging) = (false, false);
    let mut builder = bootloader::DiskImageBuilder::new(kernel);
    builder.set_ramdisk(archive).set_boot_config(&settings);
    let made = if kind.as_os_str() == "bios" { builder.create_bios_image(&disk) } else { builder.create_uefi_image(&disk) };
    made.expect("the image could not be made");
}
