//! A disk: a virtio block device. It works on one request at a time, straight to or from frames.

use abi::disk::Request;
use abi::errno::{EIO, Errno};
use alloc::{boxed::Box, vec::Vec};
use core::{ops::Range, slice};
use virtio_drivers::queue::VirtQueue;
use virtio_drivers::transport::{DeviceType, Transport, pci::PciTransport};

use super::virtio::{self, Memory};
use crate::frames::Piece;

const SECTOR_SIZE: u64 = 512;
const QUEUE_SIZE: usize = 256;
/// Without this feature, the device would flush after every write.
const HAS_A_CACHE: u64 = 1 << 9;

pub struct Disk {
    // First, so that on a drop the device is reset before its memory is freed.
    transport: PciTransport,
    queue: Box<VirtQueue<Memory, QUEUE_SIZE>>,
    size: u64,
    /// Unless it is polled, a request is over only when its interrupt has come.
    is_polled: bool,
    has_interrupted: bool,
    /// It is on the heap, where it stays put while the device has it.
    lent: Option<(u16, Box<Lent>)>,
}

struct Lent {
    request: Request,
    header: [u8; 16],
    pieces: Vec<Piece>,
    status: [u8; 1],
}

impl Lent {
    /// What the device reads, and what it writes.
    /// Safety: the slices must be gone before anything else touches the frames.
    unsafe fn buffers(&mut self) -> (Vec<&[u8]>, Vec<&mut [u8]>) {
        let (mut to_read, mut to_write) = (Vec::from([&self.header[..]]), Vec::new());
        for Piece { frame, bytes } in &self.pieces {
            let start = frame.span(bytes.start, bytes.len());
            // SAFETY: `span` has checked the bounds, and `start` that no two to be written overlap.
            unsafe {
                match self.request {
                    Request::Read => to_write.push(slice::from_raw_parts_mut(start, bytes.len())),
                    _ => to_read.push(slice::from_raw_parts(start, bytes.len())),
                }
            }
        }
        to_write.push(&mut self.status[..]);
        (to_read, to_write)
    }
}

impl Disk {
    /// The header and the status take the queue's other two places.
    pub const MOST_PIECES: usize = QUEUE_SIZE - 2;

    pub(crate) fn open(slots: Range<u8>, interrupt: Option<u64>) -> Option<Disk> {
        let mut transport = virtio::find(DeviceType::Block, slots, interrupt)?;
        virtio::greet(&mut transport, HAS_A_CACHE);
        let [low, high]: [u32; 2] = transport.read_config_space(0).ok()?;
        let queue = Box::new(VirtQueue::new(&mut transport, 0, false, false).ok()?);
        transport.finish_init();
        let (size, is_polled) =
            (((high as u64) << 32 | low as u64) * SECTOR_SIZE, interrupt.is_none());
        Some(Disk { transport, queue, size, is_polled, has_interrupted: false, lent: None })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The pieces lie one after another on the disk, from `offset`. All must be whole sectors.
    pub fn start(&mut self, request: Request, offset: u64, pieces: Vec<Piece>) {
        assert!(self.lent.is_none(), "the disk is busy");
        assert!(request != Request::Read || Piece::are_apart(&pieces));
        let kind: u128 = match request {
            Request::Read => 0,
            Request::Write => 1,
            Request::Flush => 4,
        };
        let header = (((offset / SECTOR_SIZE) as u128) << 64 | kind).to_le_bytes();
        let mut lent = Box::new(Lent { request, header, pieces, status: [u8::MAX] });
        // SAFETY: the buffers wait in `self.lent`, with a reference to each frame, until the device is done.
        let token = unsafe {
            let (to_read, mut to_write) = lent.buffers();
            self.queue.add(&to_read, &mut to_write)
        };
        self.lent = Some((token.expect("too many pieces"), lent));
        self.has_interrupted = false;
        virtio::notify(&mut self.transport, 0);
    }

    /// None for as long as the device is at work.
    pub fn finish(&mut self) -> Option<Result<(), Errno>> {
        let is_done = (self.is_polled || self.has_interrupted) && self.queue.can_pop();
        let (token, mut lent) = self.lent.take_if(|_| is_done)?;
        // SAFETY: these are the buffers that were lent with this token.
        let taken = unsafe {
            let (to_read, mut to_write) = lent.buffers();
            self.queue.pop_used(token, &to_read, &mut to_write)
        };
        Some(if taken.is_ok() && lent.status == [0] { Ok(()) } else { Err(EIO) })
    }

    /// The device holds its interrupt line up until this is called.
    pub fn acknowledge_interrupt(&mut self) {
        self.transport.ack_interrupt();
        self.has_interrupted = true;
    }
}
