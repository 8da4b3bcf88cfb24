//! A file, apart from its names and from who has it open.

use abi::PAGE_SIZE;
use abi::errno::{EACCES, EPERM, Errno};
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use core::cell::Cell;
use linux_raw_sys::general::*;

use super::{Device, FileData, directory::Directory, disk, pipe::Pipe};
use crate::arch::sync::{Global, Lock};
use crate::process::{self, Credentials};
use crate::{clock, linux::proc, memory::page_up};

static LAST_NUMBER: Global<u64> = Global::new(0);

pub struct Inode {
    pub number: u64,
    pub content: Content,
    /// The type and the permissions.
    pub mode: Cell<u32>,
    pub uid: Cell<u32>,
    pub gid: Cell<u32>,
    pub links: Cell<u32>,
    /// Nanoseconds since 1970.
    pub accessed: Cell<i64>,
    pub modified: Cell<i64>,
    pub changed: Cell<i64>,
    /// The directory that last named it, and that name.
    pub place: Lock<(Weak<Inode>, Vec<u8>)>,
    /// How many `File`s have it open.
    pub readers: Cell<u32>,
    pub writers: Cell<u32>,
    pub ever_mapped: Cell<bool>,
    /// For `--save`: which entry of the host's archive this was, and whether it may have been written.
    pub origin: Cell<Option<u32>>,
    pub is_rewritten: Cell<bool>,
}

pub enum Content {
    File(Lock<FileData>),
    Directory(Lock<Directory>),
    Symlink(Vec<u8>),
    Pipe(Pipe),
    Device(Device),
    Proc(proc::Node),
}

impl Inode {
    pub fn new(mode: u32, content: Content) -> Rc<Inode> {
        LAST_NUMBER.set(LAST_NUMBER.get() + 1);
        let now = clock::date() as i64;
        Rc::new(Inode {
            number: LAST_NUMBER.get(),
            content,
            mode: Cell::new(mode),
            uid: Cell::new(0),
            gid: Cell::new(0),
            links: Cell::new(0),
            accessed: Cell::new(now),
            modified: Cell::new(now),
            changed: Cell::new(now),
            place: Lock::default(),
            readers: Cell::new(0),
            writers: Cell::new(0),
            ever_mapped: Cell::new(false),
            origin: Cell::new(None),
            is_rewritten: Cell::new(false),
        })
    }

    pub fn owned_by(owner: Credentials, mode: u32, content: Content) -> Rc<Inode> {
        let inode = Inode::new(mode, content);
        inode.uid.set(owner.user.effective);
        inode.gid.set(owner.group.effective);
        inode
    }

    /// A file that is in no directory. The label stands for its path.
    pub fn unnamed(label: &[u8], data: FileData) -> Rc<Inode> {
        let inode = Inode::new(S_IFREG | 0o777, Content::File(Lock::new(data)));
        inode.place.lock().1 = label.to_vec();
        inode
    }

    pub fn holding(label: &[u8], bytes: &[u8]) -> Result<Rc<Inode>, Errno> {
        let mut data = FileData::of(bytes.len() as u64, core::iter::empty());
        for (index, page) in (0..).zip(bytes.chunks(PAGE_SIZE as usize)) {
            data.page_or_new(index)?.write(0, page);
        }
        Ok(Inode::unnamed(label, data))
    }

    /// `kind` is S_IFREG, S_IFDIR or the like.
    pub fn is(&self, kind: u32) -> bool {
        self.mode.get() & S_IFMT == kind
    }

    pub fn size(&self) -> u64 {
        match &self.content {
            Content::File(data) => data.lock().size(),
            Content::Directory(directory) => 20 * (2 + directory.lock().len() as u64), // as tmpfs counts
            Content::Symlink(target) => target.len() as u64,
            _ => 0,
        }
    }

    /// Where lseek finds the end.
    pub fn end(&self) -> u64 {
        if matches!(self.content, Content::Device(Device::Disk)) {
            disk::size()
        } else {
            self.size()
        }
    }

    /// `wanted` is made of R_OK, W_OK and X_OK.
    pub fn check_access(&self, wanted: u32) -> Result<(), Errno> {
        let caller = Credentials::of_caller();
        self.check_access_as(caller.user.effective, caller.group.effective, wanted)
    }

    /// All of root's power over files is the first branch here.
    pub fn check_access_as(&self, uid: u32, gid: u32, wanted: u32) -> Result<(), Errno> {
        let mode = self.mode.get();
        let granted = if uid == 0 {
            R_OK | W_OK | if self.is(S_IFDIR) || mode & 0o111 != 0 { X_OK } else { 0 }
        } else if uid == self.uid.get() {
            mode >> 6
        } else if gid == self.gid.get() {
            mode >> 3
        } else {
            mode
        };
        if granted & wanted == wanted { Ok(()) } else { Err(EACCES) }
    }

    pub fn check_owner(&self) -> Result<(), Errno> {
        let caller = Credentials::of_caller();
        if caller.is_root() || caller.user.effective == self.uid.get() {
            Ok(())
        } else {
            Err(EPERM)
        }
    }

    /// Linux's "relatime": enough to tell whether a file was read since it was written.
    pub fn mark_accessed(&self) {
        if self.accessed.get() <= self.modified.get() {
            self.accessed.set(clock::date() as i64);
        }
    }

    pub fn mark_changed(&self) {
        self.changed.set(clock::date() as i64);
    }

    pub fn mark_modified(&self) {
        self.mark_changed();
        self.modified.set(self.changed.get());
        self.is_rewritten.set(true);
    }

    /// Reads for the kernel itself, and returns the count.
    pub fn read_at(&self, offset: u64, to: &mut [u8]) -> usize {
        match &self.content {
            Content::File(data) => data.lock().read_at(offset, to),
            _ => 0,
        }
    }

    pub fn truncate(self: &Rc<Inode>, size: u64) {
        let Content::File(data) = &self.content else { return };
        data.lock().set_size(size);
        self.mark_modified();
        if self.ever_mapped.get() {
            for space in process::all().iter().filter_map(|process| process.space.lock().clone()) {
                space.lock().drop_pages_past(self, page_up(size));
            }
        }
    }
}
