//! Pipes: some pages of bytes on their way from writers to readers.

use abi::PAGE_SIZE;
use abi::errno::*;
use alloc::{boxed::Box, collections::VecDeque, rc::Rc, vec::Vec};
use arch::frames::{self, Frame};
use arch::{heap, sync::Lock, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::{general::*, ioctl::FIONREAD};

use super::waits::{self, Wait};
use super::{File, FileOps, Inode, InodeOps, Name, User, Volume, file};
use crate::memory::UserBuffer;
use crate::sched::{SleepLock, WaitQueue};

const PAGE: usize = PAGE_SIZE as usize;
const USUAL_PAGES: usize = 16;
pub const USUAL_CAPACITY: usize = USUAL_PAGES * PAGE;

pub static VOLUME: Volume = Volume::new(3, PIPEFS_MAGIC);
/// Emptied pages. Only what has been written since is ever read from one, so they need no clearing.
static SPARE_FRAMES: Lock<Vec<Frame>> = Lock::new(Vec::new());

#[derive(Default)]
struct Pipe {
    pages: SleepLock<VecDeque<Page>>,
    /// Unless the program has chosen, `USUAL_PAGES`.
    most_pages: Cell<Option<usize>>,
    /// Readers wait here for bytes, and writers for room.
    changed: WaitQueue,
    readers: Side,
    writers: Side,
}

#[derive(Default)]
struct Side {
    open_now: Cell<u32>,
    /// So that a waiter notices one that came and went.
    ever_opened: Cell<u64>,
}

struct Page {
    frame: Frame,
    start: usize,
    end: usize,
}

struct PipeInode {
    pipe: Rc<Pipe>,
    is_named: bool,
}

/// One opening of a pipe.
pub struct End {
    pipe: Rc<Pipe>,
    reads: bool,
    writes: bool,
    /// How many writers had come and gone by then. Their leaving is no hang-up to this reader.
    past_writers: u64,
}

/// For mkfifo.
pub fn named() -> Box<dyn InodeOps> {
    Box::new(PipeInode { pipe: Rc::default(), is_named: true })
}

/// The end to read, and the end to write.
pub fn new(owner: User, flags: u32) -> Result<[Rc<File>; 2], Errno> {
    let ops = Box::new(PipeInode { pipe: Rc::default(), is_named: false });
    let name = Name::nowhere(Rc::new(Inode::new(&VOLUME, S_IFIFO | 0o600, owner, ops)), "pipe:");
    name.inode.links.set(1);
    Ok([File::open(name.clone(), O_RDONLY | flags)?, File::open(name, O_WRONLY | flags)?])
}

impl InodeOps for PipeInode {
    /// Opening a pipe that has a name waits until its other end is opened too.
    fn open(&self, flags: u32) -> Result<Box<dyn FileOps>, Errno> {
        let (pipe, (reads, writes)) = (&self.pipe, file::access(flags));
        if !reads && !writes {
            return Err(EINVAL);
        }
        let is_deserted = self.is_named && pipe.writers.open_now.get() == 0;
        let past_writers = if is_deserted { pipe.writers.ever_opened.get() } else { 0 };
        let end = End { pipe: pipe.clone(), reads, writes, past_writers };
        for side in end.sides() {
            side.open_now.set(side.open_now.get() + 1);
            side.ever_opened.set(side.ever_opened.get() + 1);
        }
        pipe.changed.wake_all();

        let other = if reads { &pipe.writers } else { &pipe.readers };
        let before = other.ever_opened.get();
        while self.is_named && other.open_now.get() == 0 && other.ever_opened.get() == before {
            match flags & O_NONBLOCK {
                0 => waits::noting(|| Some(Wait::PipeToOpen), || pipe.changed.wait(None))?,
                _ if reads => break,
                _ => return Err(ENXIO),
            }
        }
        Ok(Box::new(end))
    }
}

impl Pipe {
    fn most_pages(&self) -> usize {
        self.most_pages.get().unwrap_or(USUAL_PAGES)
    }
}

impl End {
    pub fn capacity(&self) -> usize {
        self.pipe.most_pages() * PAGE
    }

    pub fn set_capacity(&self, bytes: usize) -> Result<(), Errno> {
        let pages = bytes.div_ceil(PAGE).next_power_of_two();
        if pages < self.pipe.pages.lock().len() {
            return Err(EBUSY);
        }
        self.pipe.most_pages.set(Some(pages));
        self.pipe.changed.wake(POLLOUT);
        Ok(())
    }

    fn sides(&self) -> impl Iterator<Item = &Side> {
        self.reads
            .then_some(&self.pipe.readers)
            .into_iter()
            .chain(self.writes.then_some(&self.pipe.writers))
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let pipe = &self.pipe;
        self.sides().for_each(|side| side.open_now.set(side.open_now.get() - 1));
        if pipe.readers.open_now.get() + pipe.writers.open_now.get() == 0 {
            pipe.pages.lock().clear();
        }
        if self.sides().any(|side| side.open_now.get() == 0) {
            pipe.changed.wake_all();
        }
    }
}

impl FileOps for End {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let pipe = &self.pipe;
        loop {
            let mut pages = pipe.pages.lock();
            // With no writers left, empty means the end of the file.
            if !pages.is_empty() || pipe.writers.open_now.get() == 0 || buffer.remaining() == 0 {
                if pages.len() >= pipe.most_pages() {
                    pipe.changed.wake(POLLOUT);
                }
                return take(&mut pages, buffer);
            }
            drop(pages);
            file.wait(&pipe.changed)?;
        }
    }

    fn write(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let pipe = &self.pipe;
        while buffer.remaining() > 0 {
            let mut pages = pipe.pages.lock();
            if pipe.readers.open_now.get() == 0 {
                return Err(EPIPE);
            }
            let outcome = put(&mut pages, pipe.most_pages(), buffer);
            drop(pages);
            match outcome {
                Ok(()) => pipe.changed.wake(POLLIN),
                Err(EAGAIN) => file.wait(&pipe.changed)?,
                failure => return failure,
            }
        }
        Ok(())
    }

    fn seek(&self, _: &File, _: i64, _: u32) -> Result<u64, Errno> {
        Err(ESPIPE)
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        let Pipe { pages, readers, writers, .. } = &*self.pipe;
        let (pages, has_had_writer) =
            (pages.lock().len(), writers.ever_opened.get() > self.past_writers);
        let flag = |is_so: bool, flag: u32| if is_so { flag } else { 0 };
        flag(self.reads && pages > 0, POLLIN)
            | flag(self.reads && writers.open_now.get() == 0 && has_had_writer, POLLHUP)
            | flag(self.writes && pages < self.pipe.most_pages(), POLLOUT)
            | flag(self.writes && readers.open_now.get() == 0, POLLERR)
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.pipe.changed)
    }

    fn ioctl(&self, _: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        let count: usize = self.pipe.pages.lock().iter().map(|page| page.end - page.start).sum();
        if request == FIONREAD { argument.write(&(count as u32)) } else { Err(ENOTTY) }
    }
}

fn take(pages: &mut VecDeque<Page>, buffer: &mut UserBuffer) -> Result<(), Errno> {
    while let Some(page) = pages.front_mut().filter(|_| buffer.remaining() > 0) {
        // If the copy fails, this page's bytes stay in the pipe for a better pointer.
        let before = buffer.done();
        buffer
            .copy_out_of_frame(&page.frame, page.start, page.end - page.start)
            .inspect_err(|_| buffer.end_at(before))?;
        page.start += buffer.done() - before;
        if let Some(empty) = pages.pop_front_if(|page| page.start == page.end)
            && SPARE_FRAMES.lock().len() < USUAL_PAGES
        {
            SPARE_FRAMES.lock().push(empty.frame);
        }
    }
    Ok(())
}

/// Adds up to a page, in one piece: so small writes from several processes never interleave.
fn put(pages: &mut VecDeque<Page>, most: usize, buffer: &mut UserBuffer) -> Result<(), Errno> {
    let (before, odd_bytes) = (buffer.done(), buffer.remaining() % PAGE);
    let fits = |last: &&mut Page| before == 0 && odd_bytes > 0 && last.end + odd_bytes <= PAGE;
    if let Some(last) = pages.back_mut().filter(fits) {
        buffer
            .copy_in_to_frame(&last.frame, last.end, odd_bytes)
            .inspect_err(|_| buffer.end_at(before))?;
        last.end += odd_bytes;
    } else if pages.len() < most {
        if pages.len() == pages.capacity() {
            heap::check_room(most * size_of::<Page>())?;
        }
        let frame = new_frame()?;
        buffer.copy_in_to_frame(&frame, 0, PAGE).inspect_err(|_| buffer.end_at(before))?;
        pages.push_back(Page { frame, start: 0, end: buffer.done() - before });
    } else {
        return Err(EAGAIN);
    }
    Ok(())
}

fn new_frame() -> Result<Frame, Errno> {
    match SPARE_FRAMES.lock().pop() {
        Some(frame) => Ok(frame),
        None if frames::free_pages() < frames::total_pages() / 64 => Err(ENOMEM),
        None => Frame::zeroed(),
    }
}
