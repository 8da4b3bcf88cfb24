//! Pipes: a queue of pages, which writers fill at the back and readers empty at the front.

use abi::PAGE_SIZE;
use abi::errno::*;
use alloc::{boxed::Box, collections::VecDeque, rc::Rc};
use arch::frames::{self, Frame};
use arch::{heap, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::{general::*, ioctl::FIONREAD};

use super::{File, FileOps, Inode, InodeOps, Name, User, Volume, file};
use crate::memory::UserBuffer;
use crate::sched::{SleepLock, WaitQueue};

const PAGE: usize = PAGE_SIZE as usize;
pub const USUAL_CAPACITY: usize = 16 * PAGE;

pub static VOLUME: Volume = Volume::new(3, PIPEFS_MAGIC);

#[derive(Default)]
pub struct Pipe {
    /// It is held across a user copy, whose page fault may sleep.
    pages: SleepLock<VecDeque<Page>>,
    most_pages: Cell<usize>,
    /// Readers wait here for bytes, and writers for room.
    pub(super) changed: WaitQueue,
    /// How many open files can read it, and how many can write it.
    pub(super) readers: Cell<u32>,
    pub(super) writers: Cell<u32>,
    /// How often each has been opened. See fifo.rs.
    pub(super) reader_opens: Cell<u64>,
    pub(super) writer_opens: Cell<u64>,
}

/// The unread bytes are those from `start` to `end`.
struct Page {
    frame: Frame,
    start: usize,
    end: usize,
}

/// One end of a pipe, as an open file has it.
pub struct End {
    pipe: Rc<Pipe>,
    reads: bool,
    writes: bool,
    /// The writers of a FIFO that had come and gone before this was opened. Their leaving is no hang-up to it.
    pub(super) past_writers: u64,
}

/// The end to read, and the end to write.
pub fn new(owner: User, flags: u32) -> Result<[Rc<File>; 2], Errno> {
    let inode = Inode::new(&VOLUME, S_IFIFO | 0o600, owner, Box::new(Pipe::new()));
    inode.links.set(1);
    let name = Name::nowhere(Rc::new(inode), "pipe:");
    Ok([File::open(name.clone(), O_RDONLY | flags)?, File::open(name, O_WRONLY | flags)?])
}

impl FileOps for End {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let pipe = &self.pipe;
        let mut pages = pipe.pages.lock();
        // With no writer left, an empty pipe is the end of the file.
        while pages.is_empty() && pipe.writers.get() > 0 && buffer.remaining() > 0 {
            drop(pages); // unlock, or no writer could get in
            file.wait(&pipe.changed)?;
            pages = pipe.pages.lock();
        }
        if pages.len() >= pipe.most_pages.get() {
            pipe.changed.wake(POLLOUT); // a writer may be waiting for the room that this makes
        }
        take(&mut pages, buffer)
    }

    fn write(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let pipe = &self.pipe;
        while buffer.remaining() > 0 {
            let mut pages = pipe.pages.lock();
            if pipe.readers.get() == 0 {
                return Err(EPIPE);
            }
            let outcome = put(&mut pages, pipe.most_pages.get(), buffer);
            drop(pages);
            match outcome {
                Ok(()) => pipe.changed.wake(POLLIN),
                Err(EAGAIN) => file.wait(&pipe.changed)?,
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    fn seek(&self, _: &File, _: i64, _: u32) -> Result<u64, Errno> {
        Err(ESPIPE)
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        let pipe = &self.pipe;
        let pages = pipe.pages.lock().len();
        let has_had_writer = pipe.writer_opens.get() > self.past_writers;
        let flag = |is_so: bool, flag: u32| if is_so { flag } else { 0 };
        flag(self.reads && pages > 0, POLLIN)
            | flag(self.reads && pipe.writers.get() == 0 && has_had_writer, POLLHUP)
            | flag(self.writes && pages < pipe.most_pages.get(), POLLOUT)
            | flag(self.writes && pipe.readers.get() == 0, POLLERR)
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.pipe.changed)
    }

    fn ioctl(&self, _: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        let count: usize = self.pipe.pages.lock().iter().map(|page| page.end - page.start).sum();
        if request == FIONREAD { argument.write(&(count as u32)) } else { Err(ENOTTY) }
    }
}

/// Copies bytes from the front of the queue to the program, and frees each page that this empties.
fn take(pages: &mut VecDeque<Page>, buffer: &mut UserBuffer) -> Result<(), Errno> {
    while buffer.remaining() > 0
        && let Some(page) = pages.front_mut()
    {
        let before = buffer.done();
        if let Err(errno) = buffer.copy_out_of_frame(&page.frame, page.start, page.end - page.start)
        {
            buffer.end_at(before); // this page's bytes stay in the pipe, for a read with a better pointer
            return Err(errno);
        }
        page.start += buffer.done() - before;
        if page.start == page.end {
            pages.pop_front();
        }
    }
    Ok(())
}

/// Adds up to a page, in one piece, so that small writes from several processes never interleave. Fails with EAGAIN if
/// the pipe is full.
fn put(
    pages: &mut VecDeque<Page>,
    most_pages: usize,
    buffer: &mut UserBuffer,
) -> Result<(), Errno> {
    let (before, odd_bytes) = (buffer.done(), buffer.remaining() % PAGE);
    // As on Linux, the part of a write that is less than a page joins the last page, if it fits there.
    if let Some(last) = pages.back_mut()
        && before == 0
        && odd_bytes > 0
        && last.end + odd_bytes <= PAGE
    {
        buffer
            .copy_in_to_frame(&last.frame, last.end, odd_bytes)
            .inspect_err(|_| buffer.end_at(before))?;
        last.end += odd_bytes;
        return Ok(());
    }
    if pages.len() >= most_pages {
        return Err(EAGAIN);
    }
    if pages.len() == pages.capacity() {
        heap::check_room(most_pages * size_of::<Page>())?;
    }
    // The last of memory is kept for page faults, which have no way to fail.
    if frames::free_pages() < frames::total_pages() / 64 {
        return Err(ENOMEM);
    }
    // It need not be cleared, since only what is written here is ever read from it.
    let frame = Frame::dirty()?;
    buffer.copy_in_to_frame(&frame, 0, PAGE).inspect_err(|_| buffer.end_at(before))?;
    pages.push_back(Page { frame, start: 0, end: buffer.done() - before });
    Ok(())
}

impl Pipe {
    pub(super) fn new() -> Rc<Pipe> {
        Rc::new(Pipe { most_pages: Cell::new(USUAL_CAPACITY / PAGE), ..Pipe::default() })
    }
}

impl InodeOps for Rc<Pipe> {
    fn open(&self, flags: u32) -> Result<Box<dyn FileOps>, Errno> {
        Ok(Box::new(End::open(self, flags)?))
    }
}

impl End {
    pub(super) fn open(pipe: &Rc<Pipe>, flags: u32) -> Result<End, Errno> {
        let (reads, writes) = file::access(flags);
        if !reads && !writes {
            return Err(EINVAL);
        }
        pipe.readers.set(pipe.readers.get() + reads as u32);
        pipe.writers.set(pipe.writers.get() + writes as u32);
        pipe.reader_opens.set(pipe.reader_opens.get() + reads as u64);
        pipe.writer_opens.set(pipe.writer_opens.get() + writes as u64);
        pipe.changed.wake_all();
        Ok(End { pipe: pipe.clone(), reads, writes, past_writers: 0 })
    }

    pub fn capacity(&self) -> usize {
        self.pipe.most_pages.get() * PAGE
    }

    pub fn set_capacity(&self, bytes: usize) -> Result<(), Errno> {
        let pages = bytes.div_ceil(PAGE).next_power_of_two();
        if pages < self.pipe.pages.lock().len() {
            return Err(EBUSY);
        }
        self.pipe.most_pages.set(pages);
        self.pipe.changed.wake(POLLOUT);
        Ok(())
    }
}

/// Runs when the last descriptor for this end is closed.
impl Drop for End {
    fn drop(&mut self) {
        let pipe = &self.pipe;
        let (readers, writers) =
            (pipe.readers.get() - self.reads as u32, pipe.writers.get() - self.writes as u32);
        pipe.readers.set(readers);
        pipe.writers.set(writers);
        if readers + writers == 0 {
            pipe.pages.lock().clear();
        }
        // The other side now gets the end of the file, or EPIPE.
        if (self.reads && readers == 0) || (self.writes && writers == 0) {
            pipe.changed.wake_all();
        }
    }
}
