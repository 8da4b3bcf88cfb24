//! /dev/vda. write reaches only the page cache, which a crash of the program does not harm but a power
//! cut does. fsync reaches the disk.

use abi::PAGE_SIZE;
use abi::errno::{EINVAL, ENOSPC, ENOTTY, ENXIO, Errno};
use alloc::{boxed::Box, rc::Rc};
use arch::{Disk, frames::Frame, sync::Lock, uaccess::UserPtr};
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

/// The disk may end in the middle of a page.
fn length_of(disk: &Disk, index: u64) -> usize {
    PAGE_SIZE.min(disk.size() - index * PAGE_SIZE) as usize
}

impl Store for DiskStore {
    fn read_pages(&self, index: u64, to: &[Frame]) -> Result<(), Errno> {
        let length = length_of(&self.0.lock(), index);
        host::wait_for_disk(|| self.0.lock().read(index * PAGE_SIZE, &to[0], length))
    }

    fn write_page(&self, index: u64, from: &Frame) -> Result<(), Errno> {
        let length = length_of(&self.0.lock(), index);
        host::wait_for_disk(|| self.0.lock().write(index * PAGE_SIZE, from, length))
    }

    fn flush(&self) -> Result<(), Errno> {
        host::wait_for_disk(|| self.0.lock().flush())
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

    fn sync(&self, _: &File) -> Result<(), Errno> {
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
