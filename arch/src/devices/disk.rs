//! The disk: a virtio block device. Each request waits for its answer.

use abi::errno::{EIO, Errno};
use core::slice;
use virtio_drivers::device::blk::{SECTOR_SIZE, VirtIOBlk};
use virtio_drivers::transport::{DeviceType, pci::PciTransport};

use super::virtio;
use crate::frames::Frame;

pub struct Disk(VirtIOBlk<virtio::Memory, PciTransport>);

impl Disk {
    pub(crate) fn open() -> Option<Disk> {
        VirtIOBlk::new(virtio::find(DeviceType::Block, None)?).ok().map(Disk)
    }

    pub fn size(&self) -> u64 {
        self.0.capacity() * SECTOR_SIZE as u64
    }

    /// `offset` and `length` must be whole sectors, here and in `write`.
    pub fn read(&mut self, offset: u64, to: &Frame, length: usize) -> Result<(), Errno> {
        // SAFETY: `span` checks the bounds, and nothing else runs until the request is done.
        let bytes = unsafe { slice::from_raw_parts_mut(to.span(0, length), length) };
        self.0.read_blocks(offset as usize / SECTOR_SIZE, bytes).map_err(|_| EIO)
    }

    pub fn write(&mut self, offset: u64, from: &Frame, length: usize) -> Result<(), Errno> {
        // SAFETY: likewise.
        let bytes = unsafe { slice::from_raw_parts(from.span(0, length), length) };
        self.0.write_blocks(offset as usize / SECTOR_SIZE, bytes).map_err(|_| EIO)
    }

    /// The disk has a cache of its own.
    pub fn flush(&mut self) -> Result<(), Errno> {
        self.0.flush().map_err(|_| EIO)
    }
}
