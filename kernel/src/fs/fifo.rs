//! A FIFO is a pipe that has a name, from mkfifo. Its ends are opened one by one, so each `open` waits for the other end.

use abi::errno::{ENXIO, Errno};
use alloc::{boxed::Box, rc::Rc};
use linux_raw_sys::general::O_NONBLOCK;

use super::pipe::{End, Pipe};
use super::waits::{self, Wait};
use super::{FileOps, InodeOps, file};

struct Fifo(Rc<Pipe>);

pub fn new() -> Box<dyn InodeOps> {
    Box::new(Fifo(Pipe::new()))
}

impl InodeOps for Fifo {
    fn open(&self, flags: u32) -> Result<Box<dyn FileOps>, Errno> {
        let (pipe, (reads, _)) = (&self.0, file::access(flags));
        let past_writers = if pipe.writers.get() == 0 { pipe.writer_opens.get() } else { 0 };
        let mut end = End::open(pipe, flags)?;
        end.past_writers = past_writers;

        // The other end may be opened and closed again before this thread runs, so its opens are counted too.
        let (others, opens) = match reads {
            true => (&pipe.writers, &pipe.writer_opens),
            false => (&pipe.readers, &pipe.reader_opens),
        };
        let before = opens.get();
        while others.get() == 0 && opens.get() == before {
            match flags & O_NONBLOCK {
                0 => waits::noting(|| Some(Wait::PipeToOpen), || pipe.changed.wait(None))?,
                _ if reads => break,
                _ => return Err(ENXIO),
            }
        }
        Ok(Box::new(end))
    }
}
