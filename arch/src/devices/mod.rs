//! Devices that any machine may have.

pub mod channel;
pub mod disk;
pub mod screen;
pub mod virtio;
