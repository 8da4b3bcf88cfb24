//! The page cache: the pages of a file that are in memory. read, write and mmap all reach the same
//! frames through it.
//!
//! A file in memory has nothing else, and a page that was never written takes no frame. Any other has a
//! `Store` behind it. The lock is never held while that works, or during a user copy.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, ENOSPC, Errno};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::rc::{Rc, Weak};
use alloc::{boxed::Box, vec::Vec};
use arch::frames::{self, Frame};
use arch::{heap, sync::Lock};
use core::{cell::Cell, ops::Range};

use super::{UserBuffer, evict};
use crate::host;

/// Where pages come from and go back to. Any of these may sleep.
pub trait Store {
    /// How many pages are worth reading at once.
    fn batch(&self) -> u64 {
        1
    }
    fn read_pages(&self, first: u64, to: &[Frame]) -> Result<(), Errno>;
    fn write_page(&self, index: u64, from: &Frame) -> Result<(), Errno>;
    /// Waits until what has been written would survive a power cut.
    fn flush(&self) -> Result<(), Errno>;
}

#[derive(Default)]
pub struct PageCache {
    size: Cell<u64>,
    pages: Lock<BTreeMap<u64, Frame>>,
    /// Those that are newer than what the store has.
    dirty: Lock<BTreeSet<u64>>,
    store: Option<Box<dyn Store>>,
    /// With a store, for the list of what may be evicted.
    me: Weak<PageCache>,
    /// It is shared memory, which goes when its processes do.
    is_anonymous: bool,
}

/// A page number, an offset in that page, and the bytes from there to its end.
fn locate(offset: u64) -> (u64, usize, usize) {
    (offset / PAGE_SIZE, (offset % PAGE_SIZE) as usize, (PAGE_SIZE - offset % PAGE_SIZE) as usize)
}

impl PageCache {
    pub fn anonymous(size: u64) -> PageCache {
        PageCache { size: Cell::new(size), is_anonymous: true, ..PageCache::default() }
    }

    pub fn with_store(size: u64, store: Box<dyn Store>) -> Rc<PageCache> {
        let (size, store) = (Cell::new(size), Some(store));
        Rc::new_cyclic(|me| PageCache { size, store, me: me.clone(), ..PageCache::default() })
    }

    /// Makes these frames the whole of the file, without a copy.
    pub fn adopt(&self, size: u64, frames: impl Iterator<Item = Frame>) {
        self.size.set(size);
        *self.pages.lock() = (0..).zip(frames).collect();
    }

    /// Files may not take the last eighth of memory, so that a program can still run to delete them.
    pub fn free_pages() -> u64 {
        frames::free_pages().saturating_sub(frames::total_pages() / 8)
    }

    pub fn size(&self) -> u64 {
        self.size.get()
    }

    /// How many pages it takes, wherever they are.
    pub fn page_count(&self) -> u64 {
        match self.store {
            Some(_) => self.size().div_ceil(PAGE_SIZE),
            None => self.pages.lock().len() as u64,
        }
    }

    pub fn page_in_memory(&self, index: u64) -> Option<Frame> {
        self.pages.lock().get(&index).cloned()
    }

    /// The first page in memory, from `index` on.
    pub fn next_page(&self, index: u64) -> Option<(u64, Frame)> {
        self.pages.lock().range(index..).next().map(|(index, frame)| (*index, frame.clone()))
    }

    /// Fetches the page, or fills the hole, if it has to.
    pub fn page(&self, index: u64) -> Result<Frame, Errno> {
        if let Some(frame) = self.page_in_memory(index) {
            return Ok(frame);
        }
        evict::keep_some_free();
        if let Some(store) = &self.store {
            return self.fetch(&**store, index);
        }
        let has_room = || self.is_anonymous || PageCache::free_pages() > 0;
        let errno = if self.is_anonymous { ENOMEM } else { ENOSPC };
        if !has_room() && !evict::all() {
            return Err(errno);
        }
        heap::check_room_for_file(size_of::<Frame>()).map_err(|_| errno)?;
        let frame = Frame::zeroed()?;
        self.pages.lock().insert(index, frame.clone());
        Ok(frame)
    }

    /// Its neighbours come too, unless memory is short.
    fn fetch(&self, store: &dyn Store, index: u64) -> Result<Frame, Errno> {
        let is_short = PageCache::free_pages() == 0;
        if is_short || self.dirty.lock().len() as u64 >= frames::total_pages() / 8 {
            self.write_back()?;
        }
        let batch = if is_short { 1 } else { store.batch() };
        let first = index - index % batch;
        let end = (first + batch).min(self.size().div_ceil(PAGE_SIZE)).max(index + 1);
        heap::check_room(0)?;
        let frames: Vec<Frame> = (first..end).map(|_| Frame::zeroed()).collect::<Result<_, _>>()?;
        store.read_pages(first, &frames)?;
        evict::note(self.me.clone(), first..end);
        // Another thread may have fetched some of them meanwhile.
        let mut pages = self.pages.lock();
        (first..).zip(frames).for_each(|(index, frame)| _ = pages.entry(index).or_insert(frame));
        Ok(pages[&index].clone())
    }

    /// Lets go of those pages that the store has too, and that nobody is using. Returns whether that was all.
    pub(super) fn evict(&self, range: Range<u64>) -> bool {
        let (mut pages, dirty) = (self.pages.lock(), self.dirty.lock());
        let is_idle =
            |index: &u64, frame: &mut Frame| frame.owners() == 1 && !dirty.contains(index);
        pages.extract_if(range.clone(), is_idle).for_each(drop);
        pages.range(range).next().is_none()
    }

    /// None for a hole, which reads as zeros.
    fn page_to_read(&self, index: u64) -> Result<Option<Frame>, Errno> {
        match self.store {
            Some(_) => self.page(index).map(Some),
            None => Ok(self.page_in_memory(index)),
        }
    }

    /// Reads for the kernel itself, and returns the count.
    pub fn read_at(&self, offset: u64, to: &mut [u8]) -> Result<usize, Errno> {
        let total = to.len().min(self.size().saturating_sub(offset) as usize);
        let mut done = 0;
        while done < total {
            let (index, start, room) = locate(offset + done as u64);
            let part = &mut to[done..total.min(done + room)];
            match self.page_to_read(index)? {
                Some(frame) => frame.read(start, part),
                None => part.fill(0),
            }
            done += part.len();
        }
        Ok(total)
    }

    pub fn read(&self, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        buffer.limit(self.size().saturating_sub(offset));
        while buffer.remaining() > 0 {
            let (index, start, room) = locate(offset + buffer.done() as u64);
            match self.page_to_read(index)? {
                Some(frame) => buffer.put_from_frame(&frame, start, room)?,
                None => buffer.put_zeros(room).map(|()| host::show_life())?,
            }
        }
        Ok(())
    }

    pub fn write(&self, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        while buffer.remaining() > 0 {
            let (index, start, room) = locate(offset + buffer.done() as u64);
            let copied = buffer.get_into_frame(&self.page(index)?, start, room);
            if buffer.done() > 0 {
                self.size.set(self.size().max(offset + buffer.done() as u64));
            }
            if index * PAGE_SIZE >= self.size() {
                self.pages.lock().remove(&index); // the copy failed before its first byte
            } else if self.store.is_some() {
                self.dirty.lock().insert(index);
            }
            copied?;
        }
        Ok(())
    }

    pub fn set_size(&self, size: u64) {
        // Whatever lies past the end must read as zeros if the file grows again.
        let (index, start, _) = locate(size.min(self.size()));
        if let Some(frame) = self.page_in_memory(index) {
            frame.zero(start..PAGE_SIZE as usize);
        }
        self.pages.lock().split_off(&size.div_ceil(PAGE_SIZE));
        self.dirty.lock().split_off(&size.div_ceil(PAGE_SIZE));
        self.size.set(size);
    }

    /// Makes these bytes read as zeros, and frees the pages that they cover.
    pub fn punch_hole(&self, bytes: Range<u64>) {
        let whole = bytes.start.div_ceil(PAGE_SIZE)..bytes.end / PAGE_SIZE;
        if !whole.is_empty() {
            self.pages.lock().extract_if(whole, |_, _| true).for_each(drop);
        }
        for (index, frame) in
            self.pages.lock().range(bytes.start / PAGE_SIZE..=bytes.end / PAGE_SIZE)
        {
            let inside =
                |offset: u64| offset.saturating_sub(index * PAGE_SIZE).min(PAGE_SIZE) as usize;
            frame.zero(inside(bytes.start)..inside(bytes.end));
        }
    }

    /// What fails to be written stays dirty, for the next try to report.
    pub fn write_back(&self) -> Result<(), Errno> {
        let Some(store) = &self.store else { return Ok(()) };
        while let Some((index, frame)) = self.take_dirty_page() {
            store.write_page(index, &frame).inspect_err(|_| _ = self.dirty.lock().insert(index))?;
        }
        store.flush()
    }

    fn take_dirty_page(&self) -> Option<(u64, Frame)> {
        let index = self.dirty.lock().pop_first()?;
        Some((index, self.page_in_memory(index)?))
    }
}
