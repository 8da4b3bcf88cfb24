//! /dev/vda. write reaches only the page cache, which a crash of the program does not harm but a power
//! cut does. fsync reaches the disk.

use abi::errno::{EINVAL, ENOSPC, ENOTTY, ENXIO, Errno};
use abi::{PAGE_SIZE, disk::Request};
use alloc::{boxed::Box, rc::Rc, vec::Vec};
use arch::frames::{Frame, Piece};
use arch::{Disk, sync::Lock, uaccess::UserPtr};
use core::hint;
use linux_raw_sys::{general::O_DSYNC, ioctl};

use super::{File, FileOps};
use crate::host;
use crate::memory::{PageCache, Store, UserBuffer};

static CACHE: Lock<Option<Rc<PageCache>>> = Lock::new(None);

pub(super) fn init(disk: Disk) {
    let (size, store) = (disk.size(), DiskStore(Lock::new(disk)));
    *CACHE.lock() = Some(PageCache::with_store(size, Box::new(store)));
}

pub(super) fn open() -> Result<Box<dyn FileOps>, Errno> {
    Ok(Box::new(OpenDisk(CACHE.lock().clone().ok_or(ENXIO)?)))
}

pub fn write_back() -> Result<(), Errno> {
    let cache = CACHE.lock().clone();
    cache.map_or(Ok(()), |cache| cache.write_back())
}

struct DiskStore(Lock<Disk>);

impl DiskStore {
    /// This polls, where ext3 sleeps: the last close writes back, and that may not sleep.
    fn ask(&self, request: Request, index: u64, page: Option<&Frame>) -> Result<(), Errno> {
        let mut disk = self.0.lock();
        // The disk may end in the middle of a page.
        let bytes = 0..PAGE_SIZE.min(disk.size() - index * PAGE_SIZE) as usize;
        let pieces = Vec::from_iter(page.map(|frame| Piece { frame: frame.clone(), bytes }));
        host::wait_for_disk(|| {
            disk.start(request, index * PAGE_SIZE, pieces);
            loop {
                if let Some(outcome) = disk.finish() {
                    return outcome;
                }
                hint::spin_loop();
            }
        })
    }
}

impl Store for DiskStore {
    fn read_pages(&self, index: u64, to: &[Frame]) -> Result<(), Errno> {
        self.ask(Request::Read, index, to.first())
    }

    /// What fails to be written stays dirty, for the next try to report.
    fn write_back(&self, pages: &PageCache) -> Result<(), Errno> {
        while let Some((index, frame)) = pages.take_dirty_page() {
            self.ask(Request::Write, index, Some(&frame))
                .inspect_err(|_| _ = pages.mark_dirty(index))?;
        }
        self.ask(Request::Flush, 0, None)
    }
}

struct OpenDisk(Rc<PageCache>);

impl FileOps for OpenDisk {
    fn read(&self, _: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        self.0.read(offset, buffer)
    }

    fn write(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if offset >= self.0.size() && buffer.remaining() > 0 {
            return Err(ENOSPC);
        }
        buffer.limit(self.0.size().saturating_sub(offset));
        let written = self.0.write(offset, buffer);
        if file.has(O_DSYNC) {
            self.0.write_back().inspect_err(|_| buffer.end_at(0))?;
        }
        written
    }

    fn seek(&self, file: &File, offset: i64, whence: u32) -> Result<u64, Errno> {
        let position = file.position_for(offset, whence, self.0.size())?;
        if position > self.0.size() { Err(EINVAL) } else { Ok(position) }
    }

    fn sync(&self, _: &File, _: bool) -> Result<(), Errno> {
        self.0.write_back()
    }

    fn ioctl(&self, _: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        match request {
            ioctl::BLKGETSIZE64 => argument.write(&self.0.size()),
            ioctl::BLKSSZGET => argument.write(&512u32),
            _ => Err(ENOTTY),
        }
    }
}

/// As on Linux, the last close writes back. The two owners are `CACHE` and this file.
impl Drop for OpenDisk {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 2 {
            _ = self.0.write_back();
        }
    }
}
