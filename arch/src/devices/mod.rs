//! Devices that any machine may have.

pub mod channel;
pub mod disk;
pub mod virtio;

use abi::archive::Manifest;

use crate::{Boot, Channel, Disk, Port, frames::Archive};

/// The last step of a boot.
pub fn open(manifest: Manifest, archive: Archive) -> Boot {
    let ports = &[Port::News, Port::Files][..1 + manifest.launch.has_root as usize];
    Boot { manifest, archive, channel: Channel::open(ports), disk: Disk::open() }
}
