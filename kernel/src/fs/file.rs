//! An open file: an inode, a position in it, and flags. dup and fork share one of these.

use abi::errno::*;
use alloc::rc::{Rc, Weak};
use alloc::{boxed::Box, vec::Vec};
use arch::{sync::Lock, uaccess::UserPtr};
use core::{any::Any, cell::Cell};
use linux_raw_sys::general::*;

use super::waits::{self, Wait};
use super::{Inode, Name, events::announce, locks::Owner};
use crate::memory::{FileName, MappedFile, UserBuffer};
use crate::sched::{WaitQueue, Watcher};

/// What one kind of open file does: a table of functions, like Linux's `struct file_operations`. Each `impl FileOps`
/// fills one in: stream.rs for stdout, device.rs for /dev/zero, pipe.rs and others. Any of these may sleep.
pub trait FileOps: Any {
    /// `buffer` counts what was moved, even if the call then fails.
    fn read(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno>;

    fn write(&self, _file: &File, _offset: u64, _buffer: &mut UserBuffer) -> Result<(), Errno> {
        Err(EINVAL)
    }

    /// Returns the position that lseek should move to. A device such as /dev/null is always at 0, and so is
    /// a file of no type, such as an eventfd.
    fn seek(&self, file: &File, offset: i64, whence: u32) -> Result<u64, Errno> {
        if file.inode.is(S_IFCHR) || file.inode.is(0) {
            return Ok(0);
        }
        file.position_for(offset, whence, file.inode.size())
    }

    /// What would not block now. It may leave out what is not `wanted`.
    fn poll(&self, _file: &File, _wanted: u32) -> u32 {
        POLLIN | POLLOUT
    }

    /// Woken whenever `poll` might give another answer.
    fn queue(&self) -> Option<&WaitQueue> {
        None
    }

    /// For explaining a hang: the other files that a wait on this one is really for.
    fn waits_for(&self) -> Option<Wait> {
        None
    }

    fn sync(&self, file: &File, only_data: bool) -> Result<(), Errno> {
        let is_stored = file.inode.pages.is_some() || file.inode.is(S_IFDIR);
        if is_stored { file.inode.ops.sync(only_data) } else { Err(EINVAL) }
    }

    fn ioctl(&self, _file: &File, _request: u32, _argument: UserPtr) -> Result<(), Errno> {
        Err(ENOTTY)
    }
}

pub struct File {
    /// Set by `open`, from the kind of inode.
    pub ops: Box<dyn FileOps>,
    /// The name that it was opened by.
    pub name: Rc<Name>,
    pub inode: Rc<Inode>,
    pub flags: Cell<u32>,
    pub offset: Cell<u64>,
    pub can_read: bool,
    pub can_write: bool,
    /// What sends SIGIO for it, if that has been asked for.
    pub signaller: Lock<Option<Rc<dyn Watcher>>>,
    me: Weak<File>,
}

/// Whether these flags open a file for reading, and for writing.
pub fn access(flags: u32) -> (bool, bool) {
    let access = flags & (O_ACCMODE | O_PATH);
    (matches!(access, O_RDONLY | O_RDWR), matches!(access, O_WRONLY | O_RDWR))
}

/// poll has a second name for each of its two main events.
pub fn with_synonyms(events: u32) -> u32 {
    let also = |event: u32, synonym: u32| if events & event != 0 { synonym } else { 0 };
    events | also(POLLIN, POLLRDNORM) | also(POLLOUT, POLLWRNORM)
}

impl File {
    /// O_PATH opens a file only to name it.
    pub fn open(name: Rc<Name>, flags: u32) -> Result<Rc<File>, Errno> {
        if flags & O_PATH != 0 {
            return Ok(File::new(name, Box::new(Listing), flags));
        }
        let ops = name.inode.ops.open(flags)?;
        announce(&name, IN_OPEN);
        Ok(File::new(name, ops, flags))
    }

    pub fn new(name: Rc<Name>, ops: Box<dyn FileOps>, flags: u32) -> Rc<File> {
        let (inode, (can_read, can_write)) = (name.inode.clone(), access(flags));
        inode.writers.set(inode.writers.get() + can_write as u32);
        inode.was_opened_to_write.set(inode.was_opened_to_write.get() | can_write);
        let (flags, offset, signaller) = (Cell::new(flags), Cell::new(0), Lock::new(None));
        Rc::new_cyclic(|me| {
            let me = me.clone();
            File { ops, name, inode, flags, offset, can_read, can_write, signaller, me }
        })
    }

    /// For the calls that only one kind of file has, such as a socket's.
    pub fn as_kind<T: FileOps>(&self) -> Option<&T> {
        (&*self.ops as &dyn Any).downcast_ref()
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags.get() & flag != 0
    }

    /// Which of `wanted` would not block now. Errors and hang-ups are reported unasked.
    pub fn poll(&self, wanted: u32) -> u32 {
        with_synonyms(self.ops.poll(self, wanted)) & (wanted | POLLERR | POLLHUP)
    }

    /// For a read or a write that can't go on yet.
    pub fn wait(&self, queue: &WaitQueue) -> Result<(), Errno> {
        if self.has(O_NONBLOCK) { Err(EAGAIN) } else { self.wait_until(queue, None) }
    }

    #[inline(always)]
    pub fn wait_until(&self, queue: &WaitQueue, deadline: Option<u64>) -> Result<(), Errno> {
        waits::noting(|| self.me.upgrade().map(Wait::File), || queue.wait(deadline))
    }

    /// lseek's sum, for a file that has `size` bytes.
    pub fn position_for(&self, offset: i64, whence: u32, size: u64) -> Result<u64, Errno> {
        let position = match whence {
            SEEK_SET => Some(offset),
            SEEK_CUR => offset.checked_add(self.offset.get() as i64),
            SEEK_END => offset.checked_add(size as i64),
            // A file system may call all of a file data, with one hole at its end.
            _ if !(0..size as i64).contains(&offset) => return Err(ENXIO),
            SEEK_DATA => Some(offset),
            _ => Some(size as i64),
        };
        position.and_then(|position| u64::try_from(position).ok()).ok_or(EINVAL)
    }

    /// A mapping keeps the file open, and so keeps its locks.
    pub fn for_mapping(self: &Rc<File>) -> Option<MappedFile> {
        Some(MappedFile { pages: self.inode.pages.clone()?, name: self.clone() })
    }

    /// As the holder of flock's locks.
    pub fn as_owner(&self) -> Owner {
        Owner::File((&raw const *self).addr())
    }

    /// As the holder of fcntl's "open file" locks.
    pub fn as_range_owner(&self) -> Owner {
        Owner::FileRange((&raw const *self).addr())
    }
}

impl FileName for File {
    fn path(&self) -> Vec<u8> {
        self.name.path()
    }

    fn inode_number(&self) -> u64 {
        self.inode.number
    }

    fn note_store(&self) {
        self.inode.mark_modified();
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.inode.writers.set(self.inode.writers.get() - self.can_write as u32);
        self.inode.locks.release_all(self.as_owner());
        self.inode.locks.release_all(self.as_range_owner());
        if !self.has(O_PATH) {
            announce(&self.name, if self.can_write { IN_CLOSE_WRITE } else { IN_CLOSE_NOWRITE });
        }
        // So that they can forget it.
        if let Some(queue) = self.ops.queue().filter(|queue| queue.is_watched()) {
            queue.tell_watchers(0);
        }
    }
}

/// An open directory. getdents reads it through its inode.
pub struct Listing;

impl FileOps for Listing {
    fn read(&self, _: &File, _: u64, _: &mut UserBuffer) -> Result<(), Errno> {
        Err(EISDIR)
    }
}
