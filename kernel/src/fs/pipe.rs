//! Pipes: up to 16 pages of bytes on their way from writers to readers.

use abi::PAGE_SIZE;
use abi::errno::{EAGAIN, ENOMEM, ENXIO, EPIPE, Errno};
use alloc::collections::VecDeque;
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::{File, POLLERS};
use crate::arch::{frames, frames::Frame, heap, sync::Lock};
use crate::{memory::UserBuffer, process::WaitQueue, signal};

const PAGE: usize = PAGE_SIZE as usize;
const MAX_PAGES: usize = 16;
pub const CAPACITY: usize = MAX_PAGES * PAGE;

#[derive(Default)]
pub struct Pipe {
    pages: Lock<VecDeque<Page>>,
    /// Readers wait here for bytes, and writers for room.
    changed: WaitQueue,
    /// How often each end has been opened, so that a waiter notices one that came and went.
    read_opens: Cell<u64>,
    write_opens: Cell<u64>,
}

struct Page {
    frame: Frame,
    start: usize,
    end: usize,
}

impl Pipe {
    pub fn len(&self) -> usize {
        self.pages.lock().iter().map(|page| page.end - page.start).sum()
    }

    pub fn read(&self, file: &File, buffer: &mut UserBuffer) -> Result<(), Errno> {
        // With no writers left, empty means the end of the file.
        while buffer.remaining() > 0 && self.pages.lock().is_empty() && file.inode.writers.get() > 0
        {
            self.wait(file)?;
        }
        self.wake();
        self.take(buffer)
    }

    fn take(&self, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let mut pages = self.pages.lock();
        while let Some(page) = pages.front_mut().filter(|_| buffer.remaining() > 0) {
            // If the copy fails, this page's bytes stay in the pipe for a better pointer.
            let before = buffer.done();
            buffer
                .put_from_frame(&page.frame, page.start, page.end - page.start)
                .inspect_err(|_| buffer.end_at(before))?;
            page.start += buffer.done() - before;
            if page.start == page.end {
                pages.pop_front();
            }
        }
        Ok(())
    }

    pub fn write(&self, file: &File, buffer: &mut UserBuffer) -> Result<(), Errno> {
        while buffer.remaining() > 0 {
            if file.inode.readers.get() == 0 {
                signal::send_to_self(SIGPIPE);
                return Err(EPIPE);
            }
            match self.put(buffer) {
                Ok(()) => self.wake(),
                Err(EAGAIN) => self.wait(file)?,
                failure => return failure,
            }
        }
        Ok(())
    }

    /// Adds up to a page, in one piece: so small writes from several processes never interleave.
    fn put(&self, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let mut pages = self.pages.lock();
        let (before, odd_bytes) = (buffer.done(), buffer.remaining() % PAGE);
        if let Some(last) = pages
            .back_mut()
            .filter(|last| before == 0 && odd_bytes > 0 && last.end + odd_bytes <= PAGE)
        {
            buffer
                .get_into_frame(&last.frame, last.end, odd_bytes)
                .inspect_err(|_| buffer.end_at(before))?;
            last.end += odd_bytes;
        } else if pages.len() < MAX_PAGES {
            if frames::free_pages() < frames::total_pages() / 64 {
                return Err(ENOMEM);
            }
            if pages.len() == pages.capacity() {
                heap::check_room(MAX_PAGES * size_of::<Page>())?;
            }
            let frame = Frame::dirty()?;
            buffer.get_into_frame(&frame, 0, PAGE).inspect_err(|_| buffer.end_at(before))?;
            pages.push_back(Page { frame, start: 0, end: buffer.done() - before });
        } else {
            return Err(EAGAIN);
        }
        Ok(())
    }

    pub fn poll(&self, file: &File) -> u32 {
        let (pages, inode) = (self.pages.lock().len(), &file.inode);
        let flag = |is_so: bool, flag: u32| if is_so { flag } else { 0 };
        flag(file.can_read && pages > 0, POLLIN)
            | flag(file.can_read && inode.writers.get() == 0 && self.write_opens.get() > 0, POLLHUP)
            | flag(file.can_write && pages < MAX_PAGES, POLLOUT)
            | flag(file.can_write && inode.readers.get() == 0, POLLERR)
    }

    pub fn end_opened(&self, file: &File) {
        self.read_opens.set(self.read_opens.get() + file.can_read as u64);
        self.write_opens.set(self.write_opens.get() + file.can_write as u64);
        self.wake();
    }

    /// Opening a pipe that has a name waits until its other end is opened too.
    pub fn wait_for_other_end(&self, file: &File) -> Result<(), Errno> {
        let (others, opens) = if file.can_read {
            (&file.inode.writers, &self.write_opens)
        } else {
            (&file.inode.readers, &self.read_opens)
        };
        let opens_before = opens.get();
        while others.get() == 0 && opens.get() == opens_before {
            if file.has(O_NONBLOCK) {
                return if file.can_read { Ok(()) } else { Err(ENXIO) };
            }
            self.changed.wait(None)?;
        }
        Ok(())
    }

    pub fn end_closed(&self, was_last: bool) {
        if was_last {
            self.pages.lock().clear();
            self.write_opens.set(0);
        }
        self.wake();
    }

    fn wait(&self, file: &File) -> Result<(), Errno> {
        if file.has(O_NONBLOCK) { Err(EAGAIN) } else { self.changed.wait(None) }
    }

    fn wake(&self) {
        self.changed.wake_all();
        POLLERS.wake_all();
    }
}
