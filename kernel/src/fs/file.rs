//! An open file: an inode, a position in it, and flags. dup and fork share one of these.

use abi::errno::*;
use alloc::{rc::Rc, vec::Vec};
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::{Content, Device, Inode, console, disk, file_data};
use crate::arch::sync::Lock;
use crate::linux::{locks, proc};
use crate::{memory::UserBuffer, random};

pub struct File {
    pub inode: Rc<Inode>,
    pub flags: Cell<u32>,
    pub offset: Cell<u64>,
    pub can_read: bool,
    pub can_write: bool,
    /// For a file in /proc: its text as it was when reading began.
    pub snapshot: Lock<Vec<u8>>,
}

impl File {
    pub fn new(inode: Rc<Inode>, flags: u32) -> Rc<File> {
        let access = flags & (O_ACCMODE | O_PATH);
        let (can_read, can_write) =
            (matches!(access, O_RDONLY | O_RDWR), matches!(access, O_WRONLY | O_RDWR));
        inode.readers.set(inode.readers.get() + can_read as u32);
        inode.writers.set(inode.writers.get() + can_write as u32);
        Rc::new(File {
            inode,
            flags: Cell::new(flags),
            offset: Cell::new(0),
            can_read,
            can_write,
            snapshot: Lock::default(),
        })
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags.get() & flag != 0
    }

    pub fn can_seek(&self) -> bool {
        !matches!(self.inode.content, Content::Pipe(_) | Content::Device(Device::Stream(_)))
    }

    /// Moves `position` on by what was read. pread passes one of its own.
    pub fn read(&self, position: &Cell<u64>, mut buffer: UserBuffer) -> Result<u64, Errno> {
        let buffer = &mut buffer;
        let outcome = match &self.inode.content {
            // It never touches the buffer, so a pointer to nothing is no error here.
            Content::Device(Device::Null) => Ok(()),
            Content::Device(Device::Zero | Device::Full) => {
                buffer.repeat(|buffer| buffer.put_zeros(64 << 10))
            }
            Content::Pipe(pipe) => pipe.read(self, buffer),
            Content::Device(Device::Stream(stream)) => console::read(*stream, self, buffer),
            Content::Device(Device::Disk) => disk::read(position.get(), buffer),
            Content::Device(_) => random::fill(buffer),
            _ if self.inode.is(S_IFDIR) => Err(EISDIR),
            Content::File(data) => {
                if !self.has(O_NOATIME) {
                    self.inode.mark_accessed();
                }
                file_data::read(data, position.get(), buffer)
            }
            Content::Proc(node) => proc::read(node, self, position.get(), buffer),
            _ => Err(EINVAL),
        };
        position.set(position.get().wrapping_add(buffer.done() as u64));
        buffer.result(outcome)
    }

    pub fn write(&self, position: &Cell<u64>, mut buffer: UserBuffer) -> Result<u64, Errno> {
        let buffer = &mut buffer;
        let outcome = match &self.inode.content {
            Content::Pipe(pipe) => pipe.write(self, buffer),
            Content::Device(Device::Stream(stream)) => console::write(*stream, self, buffer),
            Content::Device(Device::Disk) => {
                let written = disk::write(position.get(), buffer);
                if self.has(O_DSYNC) {
                    disk::write_back()?;
                }
                written
            }
            Content::Device(Device::Null | Device::Zero) => return Ok(buffer.remaining() as u64),
            Content::Device(Device::Full) => Err(ENOSPC),
            Content::Device(_) => random::stir(buffer),
            _ if buffer.remaining() == 0 => Ok(()),
            Content::File(data) => {
                if self.has(O_APPEND) {
                    position.set(data.lock().size());
                }
                self.inode.mark_modified();
                file_data::write(data, position.get(), buffer)
            }
            _ => Err(EINVAL),
        };
        position.set(position.get().wrapping_add(buffer.done() as u64));
        buffer.result(outcome)
    }

    /// Which of `wanted` would not block now. Errors and hang-ups are reported unasked.
    pub fn poll(&self, wanted: u32) -> u32 {
        let mut ready = match &self.inode.content {
            Content::Pipe(pipe) => pipe.poll(self),
            Content::Device(Device::Stream(stream)) => {
                console::poll(*stream, self, wanted & (POLLIN | POLLRDNORM) != 0)
            }
            _ => POLLIN | POLLOUT,
        };
        ready |= if ready & POLLIN != 0 { POLLRDNORM } else { 0 };
        ready |= if ready & POLLOUT != 0 { POLLWRNORM } else { 0 };
        ready & (wanted | POLLERR | POLLHUP)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let inode = &self.inode;
        inode.readers.set(inode.readers.get() - self.can_read as u32);
        inode.writers.set(inode.writers.get() - self.can_write as u32);
        let was_last = inode.readers.get() + inode.writers.get() == 0;
        locks::release_file(self);
        match &inode.content {
            Content::Pipe(pipe) => pipe.end_closed(was_last),
            // Linux does this too. What fails to be written stays dirty, for the next try to report.
            Content::Device(Device::Disk) if was_last => _ = disk::write_back(),
            _ => {}
        }
    }
}
