//! A file, apart from its names and from who has it open.

use abi::{PAGE_SIZE, errno::*};
use alloc::{boxed::Box, rc::Rc, vec::Vec};
use arch::{clock, sync::Global};
use core::{any::Any, cell::Cell};
use linux_raw_sys::general::*;

use super::{FileOps, Name, file::Listing, locks::Locks};
use crate::{memory::PageCache, sched::Guard, sched::SleepLock};

pub(super) static HAS_A_DISK: Global<bool> = Global::new(false);

/// What one kind of inode does. Any that can fail may also sleep, so no `Lock` is held across one.
/// Dropping one may not sleep. The caller has checked permissions, and for a directory, that names
/// are there or not as they must be.
pub trait InodeOps: Any {
    fn open(&self, _flags: u32) -> Result<Box<dyn FileOps>, Errno> {
        Ok(Box::new(Listing))
    }

    fn size(&self, _inode: &Inode) -> u64 {
        0
    }

    /// How much room it takes, in units of 512 bytes.
    fn sectors(&self, inode: &Inode) -> u64 {
        inode.pages.as_ref().map_or(0, |pages| pages.page_count() * PAGE_SIZE / 512)
    }

    /// What not even root may do with it, as R_OK, W_OK and X_OK.
    fn denies(&self) -> u32 {
        0
    }

    /// Its mode, owner or times have been set.
    fn note_change(&self) {}

    /// fsync, or with `only_data`, fdatasync. What lives in memory has nowhere further to go.
    fn sync(&self, _only_data: bool) -> Result<(), Errno> {
        Ok(())
    }

    /// For statfs, from a file system that has a disk.
    fn room(&self) -> Result<Option<Room>, Errno> {
        Ok(None)
    }

    fn truncate(&self, _inode: &Inode, _size: u64) -> Result<(), Errno> {
        Err(EINVAL)
    }

    fn read_link(&self) -> Result<Link, Errno> {
        Err(EINVAL)
    }

    // The rest are for directories.

    fn lookup(&self, _name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
        Err(ENOTDIR)
    }

    /// The first entry at or after `position`.
    fn next_entry(&self, _position: u64) -> Result<Option<DirEntry>, Errno> {
        Err(ENOTDIR)
    }

    fn create(&self, _parent: &Inode, _name: &[u8], _new: NewFile) -> Result<Rc<Inode>, Errno> {
        Err(EPERM)
    }

    fn link(&self, _parent: &Inode, _name: &[u8], _inode: &Rc<Inode>) -> Result<(), Errno> {
        Err(EPERM)
    }

    fn unlink(&self, _parent: &Inode, _name: &[u8]) -> Result<(), Errno> {
        Err(EPERM)
    }

    /// In one step, and in place of whatever had the new name.
    fn rename(&self, _from: (&Inode, &[u8]), _to: (&Inode, &[u8])) -> Result<(), Errno> {
        Err(EPERM)
    }

    /// In one step, each name gets the other's file.
    fn exchange(&self, _one: (&Inode, &[u8]), _other: (&Inode, &[u8])) -> Result<(), Errno> {
        Err(EINVAL)
    }
}

pub struct Inode {
    pub ops: Box<dyn InodeOps>,
    pub volume: &'static Volume,
    pub number: u64,
    /// The type and the permissions.
    pub mode: Cell<u32>,
    pub uid: Cell<u32>,
    pub gid: Cell<u32>,
    pub links: Cell<u32>,
    /// Names that have been removed, and that an open file or a mapping still holds.
    pub removed_names: Cell<u32>,
    /// Nanoseconds since 1970.
    pub accessed: Cell<i64>,
    pub modified: Cell<i64>,
    pub changed: Cell<i64>,
    /// What `chattr` has set on a disk, such as FS_IMMUTABLE_FL.
    pub flags: u32,
    /// For a device: Linux's major and minor numbers.
    pub device: (u32, u32),
    /// For a file whose bytes can be mapped.
    pub pages: Option<Rc<PageCache>>,
    pub locks: Locks,
    /// With a disk, a read or a write may sleep half way, if only for its buffer. So it holds this lock.
    pub io_lock: Option<Box<SleepLock<()>>>,
    /// How many `File`s may write it, and how many programs are running from it. One must be 0.
    pub writers: Cell<u32>,
    pub runners: Cell<u32>,
    /// Since `ringside race` last looked.
    pub was_opened_to_write: Cell<bool>,
    /// This run has changed its bytes, or has made it on a disk.
    pub is_rewritten: Cell<bool>,
}

impl PartialEq for Inode {
    fn eq(&self, other: &Inode) -> bool {
        core::ptr::eq(self, other)
    }
}

/// One file system. A file can't be linked or renamed from one to another.
#[derive(PartialEq)]
pub struct Volume {
    pub number: u64,
    /// How statfs names its kind.
    pub magic: u32,
    /// Its files are made anew at each look, so there is no use in remembering or changing one.
    pub is_made_up: bool,
    pub is_read_only: bool,
}

impl Volume {
    pub const fn new(number: u64, magic: u32) -> Volume {
        Volume { number, magic, is_made_up: false, is_read_only: false }
    }
}

pub struct Room {
    pub block_size: u64,
    pub blocks: u64,
    pub free_blocks: u64,
    pub files: u64,
    pub free_files: u64,
}

/// Whom a call acts as.
#[derive(Clone, Copy)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

pub struct NewFile<'a> {
    pub mode: u32,
    pub owner: User,
    /// For a symlink.
    pub text: &'a [u8],
}

pub struct DirEntry {
    pub position: u64,
    pub name: Vec<u8>,
    pub number: u64,
    pub mode: u32,
}

pub enum Link {
    Text(Vec<u8>),
    /// Some links in /proc lead straight to a file, which may have no path: a pipe, or a deleted program.
    To(Rc<Name>),
}

impl User {
    pub const ROOT: User = User { uid: 0, gid: 0 };

    pub fn is_root(self) -> bool {
        self.uid == 0
    }
}

impl Inode {
    /// It has no links yet, and a number that no other inode in memory has.
    pub fn new(volume: &'static Volume, mode: u32, owner: User, ops: Box<dyn InodeOps>) -> Inode {
        static LAST_NUMBER: Global<u64> = Global::new(0);
        LAST_NUMBER.set(LAST_NUMBER.get() + 1);
        let now = clock::real_date() as i64;
        Inode {
            ops,
            volume,
            number: LAST_NUMBER.get(),
            mode: Cell::new(mode),
            uid: Cell::new(owner.uid),
            gid: Cell::new(owner.gid),
            links: Cell::new(0),
            accessed: Cell::new(now),
            modified: Cell::new(now),
            changed: Cell::new(now),
            flags: 0,
            device: (0, 0),
            pages: None,
            locks: Locks::default(),
            io_lock: (HAS_A_DISK.get() && matches!(mode & S_IFMT, S_IFREG | S_IFDIR))
                .then(Box::default),
            writers: Cell::new(0),
            was_opened_to_write: Cell::new(false),
            runners: Cell::new(0),
            is_rewritten: Cell::new(false),
            removed_names: Cell::new(0),
        }
    }

    /// `kind` is S_IFREG, S_IFDIR or the like.
    pub fn is(&self, kind: u32) -> bool {
        self.mode.get() & S_IFMT == kind
    }

    /// Keeps out other reads and writes until the guard is dropped. Most inodes need no lock, and have none.
    pub fn lock_io(&self) -> Option<Guard<'_, ()>> {
        self.io_lock.as_ref().map(|lock| lock.lock())
    }

    pub fn size(&self) -> u64 {
        self.ops.size(self)
    }

    /// `wanted` is made of R_OK, W_OK and X_OK. All of root's power over files is the first branch here.
    pub fn check_access(&self, user: User, wanted: u32) -> Result<(), Errno> {
        if wanted & W_OK != 0 && self.volume.is_read_only {
            return Err(EROFS);
        }
        if wanted & W_OK != 0 {
            self.check_flags(FS_IMMUTABLE_FL)?;
        }
        let mode = self.mode.get();
        let granted = if user.is_root() {
            let execute = if self.is(S_IFDIR) || mode & 0o111 != 0 { X_OK } else { 0 };
            (R_OK | W_OK | execute) & !self.ops.denies()
        } else if user.uid == self.uid.get() {
            mode >> 6
        } else if user.gid == self.gid.get() {
            mode >> 3
        } else {
            mode
        };
        if granted & wanted == wanted { Ok(()) } else { Err(EACCES) }
    }

    /// Fails if it has any of these `flags`, whoever asks.
    pub fn check_flags(&self, flags: u32) -> Result<(), Errno> {
        if self.flags & flags == 0 { Ok(()) } else { Err(EPERM) }
    }

    pub fn check_owner(&self, user: User) -> Result<(), Errno> {
        if user.is_root() || user.uid == self.uid.get() { Ok(()) } else { Err(EPERM) }
    }

    /// A running program's code is the file's own pages, so writing the file would change it.
    pub fn check_not_running(&self) -> Result<(), Errno> {
        if self.runners.get() > 0 { Err(ETXTBSY) } else { Ok(()) }
    }

    /// Or changing a file, or giving it away, would be a way to act as its owner.
    pub fn drop_set_id_bits(&self) {
        let group_bit = if self.mode.get() & S_IXGRP != 0 { S_ISGID } else { 0 };
        self.mode.set(self.mode.get() & !(S_ISUID | group_bit));
    }

    /// Linux's "relatime": enough to tell whether a file was read since it was written.
    pub fn mark_accessed(&self) {
        if self.accessed.get() <= self.modified.get() && self.flags & FS_NOATIME_FL == 0 {
            self.accessed.set(clock::real_date() as i64);
            self.ops.note_change();
        }
    }

    pub fn mark_changed(&self) {
        self.changed.set(clock::real_date() as i64);
        self.ops.note_change();
    }

    pub fn mark_modified(&self) {
        self.mark_changed();
        self.modified.set(self.changed.get());
        self.is_rewritten.set(true);
    }
}
