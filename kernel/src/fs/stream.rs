//! The program's stdin, stdout and stderr, which are those of the `ringside` command. Unless it is a
//! terminal on the host, each looks like a pipe.

use abi::PAGE_SIZE;
use abi::channel::{MAX_PAYLOAD, OUTPUT_WINDOW, ToHost};
use abi::errno::{EAGAIN, EINTR, EIO, ENOTTY, EPIPE, ESPIPE, Errno};
use alloc::{boxed::Box, rc::Rc, vec};
use arch::{console, heap, sync::Lock, uaccess::UserPtr};
use linux_raw_sys::{general::*, ioctl::FIONREAD};

use super::input::{self, HOST_ANSWERED};
use super::{File, FileOps, Inode, InodeOps, Name, User, pipe};
use crate::sched::{WaitQueue, scheduler, seeded};
use crate::{host, memory::UserBuffer, trace};

/// By stream, so the first, which would be stdin's, is not used.
static OUTPUTS: Lock<[Output; 3]> = Lock::new([Output { unwritten: 0, closed: false }; 3]);

#[derive(Clone, Copy)]
struct Output {
    /// Bytes that have been sent to the host, and that it has yet to write.
    unwritten: usize,
    closed: bool,
}

/// 0, 1 or 2, as `self.0`.
#[derive(Clone, Copy)]
pub struct Stream(pub u8);

impl Stream {
    pub fn as_file(self) -> Result<Rc<File>, Errno> {
        let inode = Inode::new(&pipe::VOLUME, S_IFIFO | 0o666, User::ROOT, Box::new(self));
        inode.links.set(1);
        File::open(
            Name::nowhere(Rc::new(inode), "pipe:"),
            if self.0 == 0 { O_RDONLY } else { O_WRONLY },
        )
    }

    fn output(self) -> Output {
        OUTPUTS.lock()[self.0 as usize]
    }

    /// Waits until the host has written it all. On Linux a terminal emulator has it at once, so no
    /// signal ends this wait.
    pub fn drain(self) -> Result<(), Errno> {
        while let Output { unwritten: 1.., closed: false } = self.output() {
            if scheduler::current().is_dying() {
                return Err(EINTR);
            }
            host::send(&ToHost::Drain(self.0), &[]);
            HOST_ANSWERED.wait_for_device();
        }
        Ok(())
    }

    pub fn written(self, count: usize) {
        OUTPUTS.lock()[self.0 as usize].unwritten -= count;
        HOST_ANSWERED.wake_all();
    }

    pub fn closed(self) {
        OUTPUTS.lock()[self.0 as usize].closed = true;
        HOST_ANSWERED.wake_all();
    }

    fn send(self, bytes: &[u8]) {
        // A machine that was booted from a disk image has only its screen.
        if !host::is_there() {
            return console::write(bytes);
        }
        OUTPUTS.lock()[self.0 as usize].unwritten += bytes.len();
        // The trace first, so that the host has everything in the order that it happened.
        trace::flush();
        host::send(&ToHost::Output(self.0), bytes);
    }
}

impl InodeOps for Stream {
    fn open(&self, _: u32) -> Result<Box<dyn FileOps>, Errno> {
        Ok(Box::new(*self))
    }
}

impl FileOps for Stream {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if self.0 != 0 {
            return Err(EIO);
        }
        while buffer.remaining() > 0 {
            match input::read(buffer) {
                Err(EAGAIN) => file.wait(&HOST_ANSWERED)?,
                outcome => return outcome,
            }
        }
        Ok(())
    }

    fn write(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if self.0 == 0 {
            return Err(EIO); // stdin
        }
        while buffer.remaining() > 0 {
            let output = self.output();
            if output.closed {
                return Err(EPIPE);
            }
            // If the host is slow to take the output, sleep until it has caught up.
            if output.unwritten >= OUTPUT_WINDOW {
                seeded::alone(|| file.wait(&HOST_ANSWERED))?; // in a plain run, only the `wait`
                continue;
            }
            // The program chooses the count, so copy a limited piece at a time. Even with no memory to spare, a program
            // must be able to say so, and then the piece is small.
            let has_room = heap::check_room(MAX_PAYLOAD).is_ok();
            let most = if has_room { MAX_PAYLOAD } else { PAGE_SIZE as usize };
            let mut bytes = vec![0; buffer.remaining().min(most)];

            let before = buffer.done();
            let outcome = buffer.copy_in(&mut bytes);
            // If the copy came to a bad address, what it got before that is still written.
            self.send(&bytes[..buffer.done() - before]);
            outcome?;
        }
        Ok(())
    }

    fn seek(&self, _: &File, _: i64, _: u32) -> Result<u64, Errno> {
        Err(ESPIPE)
    }

    fn poll(&self, file: &File, wanted: u32) -> u32 {
        let Output { unwritten, closed } = self.output();
        let flag = |is_so: bool, flag: u32| if is_so { flag } else { 0 };
        match self.0 {
            0 if file.can_read && wanted & (POLLIN | POLLRDNORM) != 0 => input::poll(),
            1.. if file.can_write => {
                flag(unwritten < OUTPUT_WINDOW, POLLOUT) | flag(closed, POLLERR)
            }
            _ => 0,
        }
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&HOST_ANSWERED)
    }

    fn ioctl(&self, _: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        match (request, self.0) {
            (FIONREAD, 0) => argument.write(&(input::count_waiting()? as u32)),
            (FIONREAD, _) => argument.write(&0u32),
            _ => Err(ENOTTY),
        }
    }
}
