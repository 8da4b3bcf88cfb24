//! The disk that pages are swapped to, as an array of slots of one page each. It is polled, so nothing here
//! sleeps, and no other thread runs meanwhile.

use abi::errno::{EIO, Errno};
use abi::{PAGE_SIZE, disk::Request};
use alloc::vec;
use arch::Disk;
use arch::frames::{Frame, Piece};
use arch::sync::{Global, Lock};

use crate::host;

static DISK: Lock<Option<Disk>> = Lock::new(None);
/// For /proc/vmstat.
pub static PAGES_READ: Global<u64> = Global::new(0);
pub static PAGES_WRITTEN: Global<u64> = Global::new(0);

pub fn init(disk: Option<Disk>) {
    *DISK.lock() = disk;
}

/// How many there are. Without `--disk`, none.
pub fn slots() -> u64 {
    DISK.lock().as_ref().map_or(0, Disk::size) / PAGE_SIZE
}

/// Into a new frame.
pub fn read(slot: u64) -> Result<Frame, Errno> {
    let frame = Frame::zeroed()?;
    PAGES_READ.update(|count| count + 1);
    transfer(Request::Read, slot, &frame).map(|()| frame)
}

pub fn write(slot: u64, frame: &Frame) -> Result<(), Errno> {
    PAGES_WRITTEN.update(|count| count + 1);
    transfer(Request::Write, slot, frame)
}

fn transfer(request: Request, slot: u64, frame: &Frame) -> Result<(), Errno> {
    assert!(slot < slots(), "the swap disk has no slot {slot}");
    let mut disk = DISK.lock();
    let disk = disk.as_mut().ok_or(EIO)?;
    let page = Piece { frame: frame.clone(), bytes: 0..PAGE_SIZE as usize };
    disk.start(request, slot * PAGE_SIZE, vec![page]);
    host::heartbeat();
    loop {
        // Asking the device is slow, so that few instructions are counted while the host's disk works.
        disk.acknowledge_interrupt();
        if let Some(outcome) = disk.finish() {
            return outcome;
        }
    }
}
