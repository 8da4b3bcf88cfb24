//! The page cache: the pages of a file that are in memory. read, write and mmap all reach the same
//! frames through it.
//!
//! A file in memory has nothing else, and a page that was never written takes no frame. Any other has a
//! `Store` behind it. The lock is never held while that works, or during a user copy.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, ENOSPC, EROFS, Errno};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::rc::{Rc, Weak};
use alloc::{boxed::Box, vec::Vec};
use arch::frames::{self, Frame};
use arch::{heap, sync::Lock};
use core::{cell::Cell, ops::Range};

use super::{UserBuffer, evict, stored};
use crate::host;

/// Where pages come from and go back to. Any of these may sleep.
pub trait Store {
    /// How many pages are worth reading at once.
    fn batch(&self) -> u64 {
        1
    }

    fn read_pages(&self, first: u64, to: &[Frame]) -> Result<(), Errno>;

    /// Returns when the dirty pages would survive a power cut.
    fn write_back(&self, _pages: &PageCache) -> Result<(), Errno> {
        Ok(())
    }

    /// The same for msync, where the program has named these bytes.
    fn sync(&self, pages: &PageCache, _bytes: Range<u64>) -> Result<(), Errno> {
        self.write_back(pages)
    }

    /// A page has been lent to a program, which is about to store into it.
    fn expect_store(&self) {}

    /// Finds room for a page, and has it written whatever becomes of it. A store into a mapping has no
    /// way to fail, so this comes first.
    fn reserve(&self, _index: u64) -> Result<(), Errno> {
        Err(EROFS)
    }

    fn punch_hole(&self, _bytes: Range<u64>) -> Result<(), Errno> {
        Err(EROFS)
    }

    /// How many pages from `index` on are sure to be a hole.
    fn hole_at(&self, _index: u64) -> Result<u64, Errno> {
        Ok(0)
    }
}

#[derive(Default)]
pub struct PageCache {
    size: Cell<u64>,
    pages: Lock<BTreeMap<u64, Frame>>,
    /// Those that are newer than what the store has.
    dirty: Lock<BTreeSet<u64>>,
    /// Those dirty ones that a program has mapped for writing, and so may change without a word.
    lent: Lock<BTreeSet<u64>>,
    pub store: Option<Box<dyn Store>>,
    /// With a store, for the list of what may be evicted.
    me: Weak<PageCache>,
    /// It is shared memory, which goes when its processes do.
    pub(super) is_anonymous: bool,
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
            None => self.pages_in_memory(),
        }
    }

    pub fn page_in_memory(&self, index: u64) -> Option<Frame> {
        self.pages.lock().get(&index).cloned()
    }

    /// The first page in memory, from `index` on.
    pub fn next_page(&self, index: u64) -> Option<(u64, Frame)> {
        self.pages.lock().range(index..).next().map(|(index, frame)| (*index, frame.clone()))
    }

    /// The same, but wherever it is.
    pub fn next_data(&self, mut index: u64) -> Result<Option<(u64, Frame)>, Errno> {
        let Some(store) = &self.store else { return Ok(self.next_page(index)) };
        while index * PAGE_SIZE < self.size() {
            match store.hole_at(index)? {
                0 => return Ok(Some((index, self.page(index)?))),
                pages => index += pages,
            }
        }
        Ok(None)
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
        // If that slept, another thread may have filled the hole.
        let frame = Frame::zeroed()?;
        Ok(self.pages.lock().entry(index).or_insert(frame).clone())
    }

    /// Its neighbours come too, unless memory is short.
    fn fetch(&self, store: &dyn Store, index: u64) -> Result<Frame, Errno> {
        let (is_short, dirty) = (PageCache::free_pages() == 0, self.dirty.lock().len() as u64);
        if (is_short && dirty > 0) || dirty >= frames::total_pages() / 8 {
            self.write_back()?;
        }
        heap::check_room(0)?;
        if index * PAGE_SIZE >= self.size() {
            return Frame::zeroed(); // it joins the others when the file grows
        }
        let batch = if is_short { 1 } else { store.batch() };
        let mut first = index - index % batch;
        let mut end = (first + batch).min(self.size().div_ceil(PAGE_SIZE));
        for (&known, _) in self.pages.lock().range(first..end) {
            if known < index { first = known + 1 } else { end = end.min(known.max(index + 1)) }
        }
        let frames: Vec<Frame> = (first..end).map(|_| Frame::zeroed()).collect::<Result<_, _>>()?;
        store.read_pages(first, &frames)?;
        let wanted = frames[(index - first) as usize].clone();
        // Meanwhile another thread may have fetched some of them, or cut the file short.
        for (index, frame) in (first..self.size().div_ceil(PAGE_SIZE)).zip(frames) {
            self.add_page(index, frame);
        }
        Ok(self.page_in_memory(index).unwrap_or(wanted))
    }

    /// For a store. If the page is there already, that one stays. Returns whichever is.
    pub fn add_page(&self, index: u64, frame: Frame) -> Frame {
        self.page_in_memory(index).unwrap_or_else(|| {
            evict::note(&self.me, index);
            self.pages.lock().insert(index, frame.clone());
            frame
        })
    }

    /// Lets go of those pages that the store has too, and that nobody is using. Returns whether that was all.
    pub(super) fn evict(&self, range: Range<u64>) -> bool {
        let (mut pages, dirty) = (self.pages.lock(), self.dirty.lock());
        let is_idle =
            |index: &u64, frame: &mut Frame| frame.reference_count() == 1 && !dirty.contains(index);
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
                Some(frame) => buffer.copy_out_of_frame(&frame, start, room)?,
                None => buffer.fill_with_zeros(room).map(|()| host::heartbeat())?,
            }
        }
        Ok(())
    }

    pub fn write(&self, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        while buffer.remaining() > 0 {
            let (index, start, room) = locate(offset + buffer.done() as u64);
            let copied = buffer.copy_in_to_frame(&self.page(index)?, start, room);
            if buffer.done() > 0 {
                self.size.set(self.size().max(offset + buffer.done() as u64));
            }
            if index * PAGE_SIZE >= self.size() {
                self.pages.lock().remove(&index); // the copy failed before its first byte
            } else if self.store.is_some() {
                self.mark_dirty(index);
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
        self.forget(size.div_ceil(PAGE_SIZE)..u64::MAX);
        self.size.set(size);
    }

    fn forget(&self, pages: Range<u64>) {
        self.pages.lock().extract_if(pages.clone(), |_, _| true).for_each(drop);
        for set in [&self.dirty, &self.lent] {
            set.lock().extract_if(pages.clone(), |_| true).for_each(drop);
        }
    }

    /// Makes these bytes read as zeros, and frees the pages that they cover.
    pub fn punch_hole(&self, bytes: Range<u64>) -> Result<(), Errno> {
        match &self.store {
            Some(store) => return store.punch_hole(bytes),
            None => self.clear(bytes),
        }
        Ok(())
    }

    /// That, in memory alone.
    pub fn clear(&self, bytes: Range<u64>) {
        let whole = bytes.start.div_ceil(PAGE_SIZE)..bytes.end / PAGE_SIZE;
        if !whole.is_empty() {
            self.forget(whole);
        }
        for (index, frame) in
            self.pages.lock().range(bytes.start / PAGE_SIZE..=bytes.end / PAGE_SIZE)
        {
            let inside =
                |offset: u64| offset.saturating_sub(index * PAGE_SIZE).min(PAGE_SIZE) as usize;
            frame.zero(inside(bytes.start)..inside(bytes.end));
        }
    }

    pub fn write_back(&self) -> Result<(), Errno> {
        self.store.as_ref().map_or(Ok(()), |store| store.write_back(self))
    }

    pub fn sync(&self, bytes: Range<u64>) -> Result<(), Errno> {
        self.store.as_ref().map_or(Ok(()), |store| store.sync(self, bytes))
    }

    /// Returns whether it was clean.
    pub fn mark_dirty(&self, index: u64) -> bool {
        self.dirty.lock().insert(index)
    }

    pub fn take_dirty_page(&self) -> Option<(u64, Frame)> {
        let index = self.dirty.lock().pop_first()?;
        Some((index, self.page_in_memory(index)?))
    }

    pub fn lend(&self, index: u64) {
        self.lent.lock().insert(index);
    }

    pub fn is_lent(&self, index: u64) -> bool {
        self.lent.lock().contains(&index)
    }

    /// Before they are written back. The next store into any of them will fault, and make it dirty again.
    pub fn recall_lent_pages(&self, range: Range<u64>) {
        let recalled: BTreeSet<u64> = self.lent.lock().extract_if(range, |_| true).collect();
        if !recalled.is_empty() {
            stored::write_protect(self, &recalled);
        }
    }

    pub fn pages_in_memory(&self) -> u64 {
        self.pages.lock().len() as u64
    }
}
