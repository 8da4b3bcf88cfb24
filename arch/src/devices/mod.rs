//! Devices that any machine may have.

pub mod channel;
pub mod disk;
pub mod virtio;

use abi::{archive::Manifest, disk::SLOT};

use crate::{Boot, Channel, Disk, Port, frames::Archive, irq};

/// The last step of a boot.
pub fn open(manifest: Manifest, archive: Archive) -> Boot {
    let ports = &[Port::News, Port::Files][..1 + manifest.launch.has_root as usize];
    let (channel, is_mounting) = (Channel::open(ports), manifest.launch.mount.is_some());
    let raw_disk = Disk::open(if is_mounting { 0..SLOT } else { virtio::ANY_SLOT }, None);
    let disk = is_mounting.then(|| Disk::open(SLOT..SLOT + 1, Some(irq::DISK))).flatten();
    Boot { manifest, archive, channel, disk, raw_disk }
}
