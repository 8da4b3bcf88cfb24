//! Reads and writes whole blocks. The thread that asks sleeps until the disk's interrupt.

use abi::channel::ToHost;
use abi::disk::{Holding, Note, Request};
use abi::errno::{EIO, Errno};
use abi::trace::{Event, Level};
use alloc::{vec, vec::Vec};
use arch::frames::{Frame, Piece};
use arch::{Disk, sync::Lock};
use core::cell::Cell;

use crate::{fs::inode::HAS_A_DISK, host, sched::WaitQueue, trace};

static DISK: Lock<Option<Disk>> = Lock::new(None);
static DONE: WaitQueue = WaitQueue::new();

pub fn attach(disk: Option<Disk>) {
    HAS_A_DISK.set(disk.is_some());
    *DISK.lock() = disk;
}

pub fn disk_interrupt() {
    DISK.lock().iter_mut().for_each(Disk::acknowledge_interrupt);
    DONE.wake_all();
}

pub fn is_disk_busy() -> bool {
    DONE.is_awaited()
}

/// A block of the disk, and where its bytes are in memory.
#[derive(Clone)]
pub struct Block {
    pub number: u32,
    pub frame: Frame,
    pub offset: usize,
}

impl Block {
    pub fn new(number: u32, frame: &Frame) -> Block {
        Block { number, frame: frame.clone(), offset: 0 }
    }
}

pub struct Device {
    pub block_size: usize,
    is_recorded: bool,
    /// After one failure nothing more is asked, so the disk stays as a power cut would leave it.
    has_failed: Cell<bool>,
    needs_flush: Cell<bool>,
}

impl Device {
    pub fn new(block_size: usize, is_recorded: bool) -> Device {
        Device {
            block_size,
            is_recorded,
            has_failed: Cell::new(false),
            needs_flush: Cell::new(false),
        }
    }

    pub fn blocks(&self) -> u64 {
        DISK.lock().as_ref().map_or(0, Disk::size) / self.block_size as u64
    }

    pub fn check(&self) -> Result<(), Errno> {
        if self.has_failed.get() { Err(EIO) } else { Ok(()) }
    }

    pub fn read(&self, holding: Holding, blocks: &[Block]) -> Result<(), Errno> {
        self.transfer(Request::Read, holding, blocks)
    }

    /// This gets them only as far as the disk's own cache. From there they go on in any order, and a power
    /// cut may lose any of them.
    pub fn write(&self, holding: Holding, blocks: &[Block]) -> Result<(), Errno> {
        self.needs_flush.set(self.needs_flush.get() || !blocks.is_empty());
        self.record(holding, blocks);
        self.transfer(Request::Write, holding, blocks)
    }

    /// Returns when all that has been written would survive a power cut.
    pub fn flush(&self) -> Result<(), Errno> {
        if !self.needs_flush.take() {
            return self.check();
        }
        self.note(Note::Flush, &[]);
        self.ask(Request::Flush, Holding::Data, &[])
    }

    /// A request costs much the same whatever its size, so neighbours go together.
    fn transfer(&self, request: Request, holding: Holding, blocks: &[Block]) -> Result<(), Errno> {
        for neighbours in blocks.chunk_by(|one, next| one.number + 1 == next.number) {
            for part in neighbours.chunks(Disk::MOST_PIECES) {
                self.ask(request, holding, part)?;
            }
        }
        Ok(())
    }

    fn ask(&self, request: Request, holding: Holding, blocks: &[Block]) -> Result<(), Errno> {
        self.check()?;
        let first = blocks.first().map_or(0, |block| block.number);
        if trace::wants(Level::Full) {
            trace::record(Event::Disk {
                request,
                holding,
                block: first,
                count: blocks.len() as u32,
            });
        }
        let piece = |block: &Block| Piece {
            frame: block.frame.clone(),
            bytes: block.offset..block.offset + self.block_size,
        };
        let pieces: Vec<Piece> = blocks.iter().map(piece).collect();
        DISK.lock().as_mut().ok_or(EIO)?.start(
            request,
            first as u64 * self.block_size as u64,
            pieces,
        );
        host::heartbeat();
        loop {
            if let Some(outcome) = DISK.lock().as_mut().and_then(Disk::finish) {
                self.has_failed.set(outcome.is_err());
                return outcome;
            }
            DONE.wait_for_device();
        }
    }

    fn record(&self, holding: Holding, blocks: &[Block]) {
        for block in blocks.iter().filter(|_| self.is_recorded) {
            let mut bytes = vec![0; self.block_size];
            block.frame.read(block.offset, &mut bytes);
            self.note(
                Note::Write { offset: block.number as u64 * self.block_size as u64, holding },
                &bytes,
            );
        }
    }

    /// For `ringside crash`. The trace goes first, so that the host knows which call this is part of.
    pub fn note(&self, note: Note, payload: &[u8]) {
        if self.is_recorded {
            trace::flush();
            host::send(&ToHost::Disk(note), payload);
        }
    }
}
