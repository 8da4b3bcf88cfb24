//! /dev/vda and its page cache. write reaches only the cache, which a crash of the program does not
//! harm but a power cut does. fsync reaches the disk.

use abi::PAGE_SIZE;
use abi::errno::{ENOSPC, Errno};
use alloc::collections::BTreeMap;

use super::{FileData, file_data::locate};
use crate::arch::{disk::Disk, frames, frames::Frame, heap, sync::Lock};
use crate::{host, memory::UserBuffer};

struct Cache {
    disk: Disk,
    pages: BTreeMap<u64, Page>,
}

struct Page {
    frame: Frame,
    /// Newer than what the disk has.
    is_dirty: bool,
}

static CACHE: Lock<Option<Cache>> = Lock::new(None);

/// Returns whether there is a disk.
pub(super) fn init() -> bool {
    *CACHE.lock() = Disk::open().map(|disk| Cache { disk, pages: BTreeMap::new() });
    CACHE.lock().is_some()
}

pub fn size() -> u64 {
    CACHE.lock().as_ref().map_or(0, |cache| cache.disk.size())
}

pub(super) fn read(offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
    buffer.limit(size().saturating_sub(offset));
    let Some(cache) = &mut *CACHE.lock() else { return Ok(()) };
    while buffer.remaining() > 0 {
        let (index, start, room) = locate(offset + buffer.done() as u64);
        buffer.put_from_frame(&cache.page(index)?.frame, start, room)?;
    }
    Ok(())
}

pub(super) fn write(offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
    if offset >= size() && buffer.remaining() > 0 {
        return Err(ENOSPC);
    }
    buffer.limit(size().saturating_sub(offset));
    let Some(cache) = &mut *CACHE.lock() else { return Ok(()) };
    while buffer.remaining() > 0 {
        let (index, start, room) = locate(offset + buffer.done() as u64);
        let page = cache.page(index)?;
        page.is_dirty = true;
        buffer.get_into_frame(&page.frame, start, room)?;
    }
    Ok(())
}

pub fn write_back() -> Result<(), Errno> {
    CACHE.lock().as_mut().map_or(Ok(()), Cache::write_back)
}

impl Cache {
    fn page(&mut self, index: u64) -> Result<&mut Page, Errno> {
        if !self.pages.contains_key(&index) {
            // When the cache is full it starts afresh.
            let is_large = self.pages.len() as u64 >= frames::total_pages() / 8;
            if is_large
                || FileData::free_pages() == 0
                || heap::check_room_for_file(size_of::<Page>()).is_err()
            {
                self.write_back()?;
                self.pages.clear();
            }
            let frame = Frame::zeroed()?;
            let length = length_of(&self.disk, index);
            host::wait_for_disk(|| self.disk.read(index * PAGE_SIZE, &frame, length))?;
            self.pages.insert(index, Page { frame, is_dirty: false });
        }
        Ok(self.pages.get_mut(&index).expect("it is there now"))
    }

    fn write_back(&mut self) -> Result<(), Errno> {
        host::wait_for_disk(|| self.write_dirty_pages())
    }

    fn write_dirty_pages(&mut self) -> Result<(), Errno> {
        for (index, page) in self.pages.iter_mut().filter(|(_, page)| page.is_dirty) {
            self.disk.write(index * PAGE_SIZE, &page.frame, length_of(&self.disk, *index))?;
            page.is_dirty = false;
        }
        self.disk.flush()
    }
}

/// The disk may end in the middle of a page.
fn length_of(disk: &Disk, index: u64) -> usize {
    PAGE_SIZE.min(disk.size() - index * PAGE_SIZE) as usize
}
