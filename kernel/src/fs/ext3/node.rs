//! An inode of the disk, as the rest of the kernel sees it.

use abi::errno::*;
use abi::ext3::{DiskInode, ROOT_INODE};
use alloc::rc::{Rc, Weak};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use arch::{clock, heap, sync::Lock};
use core::{any::Any, cell::Cell, mem};
use linux_raw_sys::general::*;

use super::{FileSystem, change, commit, damaged, file, look};
use crate::fs::file::Listing;
use crate::fs::{DirEntry, FileOps, Inode, InodeOps, Link, NewFile, Room, Volume, fifo};
use crate::memory::PageCache;

pub(super) static VOLUME: Volume = Volume::new(7, EXT3_SUPER_MAGIC);

// chmod and close can't wait for the lock. They leave a note here, for whoever takes it next.
static CHANGED: Lock<VecDeque<Rc<Inode>>> = Lock::new(VecDeque::new());
static DROPPED: Lock<Vec<u32>> = Lock::new(Vec::new());

struct Node {
    number: u32,
    kind: u32,
    me: Weak<Inode>,
    size: Cell<u64>,
    sectors: Cell<u32>,
    is_in_changed: Cell<bool>,
    /// A named pipe has only its name on the disk.
    pipe: Option<Box<dyn InodeOps>>,
}

fn node_of(inode: &Inode) -> &Node {
    (&*inode.ops as &dyn Any).downcast_ref().expect("it is on this volume")
}

/// The disk's inode is the master for these.
pub fn refresh(inode: &Inode, on_disk: &DiskInode) {
    inode.links.set(on_disk.links as u32);
    node_of(inode).size.set(on_disk.size());
    node_of(inode).sectors.set(on_disk.sectors);
}

impl InodeOps for Node {
    fn open(&self, flags: u32) -> Result<Box<dyn FileOps>, Errno> {
        match (self.kind, &self.pipe) {
            (_, Some(pipe)) => pipe.open(flags),
            (S_IFREG, _) => Ok(Box::new(file::Open)),
            (S_IFDIR, _) => Ok(Box::new(Listing)),
            (S_IFSOCK, _) => Err(ENXIO),
            _ => Err(EACCES), // a device, on a disk that is mounted "nodev"
        }
    }

    fn size(&self, _: &Inode) -> u64 {
        self.size.get()
    }

    fn sectors(&self, _: &Inode) -> u64 {
        self.sectors.get() as u64
    }

    fn note_change(&self) {
        if !self.is_in_changed.replace(true) {
            CHANGED.lock().extend(self.me.upgrade());
            commit::wake_writer();
        }
    }

    fn sync(&self, only_data: bool) -> Result<(), Errno> {
        // A directory's entries are metadata, and they are all the data that it has.
        commit::sync_file(self.number, 0..u64::MAX, only_data && self.kind != S_IFDIR)
    }

    fn room(&self) -> Result<Option<Room>, Errno> {
        look(|fs| {
            let all = &fs.superblock;
            let [blocks, free_blocks, files, free_files] =
                [all.blocks, all.free_blocks, all.inodes, all.free_inodes].map(u64::from);
            Ok(Some(Room { block_size: fs.block_size(), blocks, free_blocks, files, free_files }))
        })
    }

    fn truncate(&self, inode: &Inode, size: u64) -> Result<(), Errno> {
        file::truncate(inode, size)
    }

    fn read_link(&self) -> Result<Link, Errno> {
        if self.kind == S_IFLNK {
            look(|fs| fs.read_symlink(self.number)).map(Link::Text)
        } else {
            Err(EINVAL)
        }
    }

    fn lookup(&self, name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
        self.check_directory()?;
        heap::check_room(size_of::<Inode>())?;
        look(|fs| {
            let Some(number) = fs.lookup(self.number, name)? else { return Ok(None) };
            let on_disk = fs.read_inode(number)?;
            // A directory with two parents could be its own ancestor.
            let is_stray = on_disk.kind() == S_IFDIR && fs.parent_of(number)? != self.number;
            if is_stray || on_disk.links == 0 || number < fs.superblock.first_inode {
                return Err(damaged());
            }
            fs.node(number).map(Some)
        })
    }

    fn next_entry(&self, position: u64) -> Result<Option<DirEntry>, Errno> {
        self.check_directory()?;
        look(|fs| fs.next_entry(self.number, position))
    }

    fn create(&self, _: &Inode, name: &[u8], new: NewFile) -> Result<Rc<Inode>, Errno> {
        heap::check_room(size_of::<Inode>())?;
        self.change_entries(|fs| {
            let is_directory = new.mode & S_IFMT == S_IFDIR;
            if is_directory {
                fs.check_links(self.number)?;
            }
            // What may find the disk full comes first, so there is never anything to undo.
            fs.find_room(self.number, name)?;
            let number = fs.make_inode(new.mode, new.text)?;
            if is_directory {
                fs.start_directory(number)?;
            }
            fs.link(self.number, name, number)?;
            fs.mark_rewritten(number);
            let inode = fs.node(number)?;
            inode.uid.set(new.owner.uid);
            inode.gid.set(new.owner.gid);
            [&inode.accessed, &inode.modified, &inode.changed]
                .iter()
                .for_each(|time| time.set(clock::real_date() as i64));
            fs.save_attributes(&inode, true).map(|()| inode)
        })
    }

    fn link(&self, _: &Inode, name: &[u8], inode: &Rc<Inode>) -> Result<(), Errno> {
        heap::check_room(0)?;
        self.change_entries(|fs| {
            fs.check_links(inode.number as u32)?;
            fs.link(self.number, name, inode.number as u32).map(drop)
        })
    }

    fn unlink(&self, _: &Inode, name: &[u8]) -> Result<(), Errno> {
        self.change_entries(|fs| {
            let number = fs.unlink(self.number, name)?;
            fs.note_lost_name(number)
        })
    }

    /// Both halves are in one transaction, and that is all that makes a rename atomic.
    fn rename(
        &self,
        (_, old): (&Inode, &[u8]),
        (parent, new): (&Inode, &[u8]),
    ) -> Result<(), Errno> {
        self.change_entries(|fs| {
            let (number, parent) =
                (fs.lookup(self.number, old)?.ok_or(ENOENT)?, parent.number as u32);
            if parent != self.number && fs.read_inode(number)?.kind() == S_IFDIR {
                fs.check_links(parent)?;
            }
            let replaced = fs.link(parent, new, number)?;
            fs.unlink(self.number, old)?;
            replaced.map_or(Ok(()), |replaced| fs.note_lost_name(replaced))
        })
    }

    fn exchange(
        &self,
        (_, one): (&Inode, &[u8]),
        (parent, other): (&Inode, &[u8]),
    ) -> Result<(), Errno> {
        self.change_entries(|fs| {
            let first = fs.lookup(self.number, one)?.ok_or(ENOENT)?;
            let second = fs.link(parent.number as u32, other, first)?.ok_or(ENOENT)?;
            fs.link(self.number, one, second).map(drop)
        })
    }
}

impl Node {
    /// After `chattr +D` or `+S`, each change to a directory waits for the disk.
    fn change_entries<T>(
        &self,
        work: impl FnOnce(&mut FileSystem) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let answer = change(work)?;
        if self.me.upgrade().is_some_and(|me| me.flags & (FS_DIRSYNC_FL | FS_SYNC_FL) != 0) {
            self.sync(false)?;
        }
        Ok(answer)
    }

    fn check_directory(&self) -> Result<(), Errno> {
        if self.kind == S_IFDIR { Ok(()) } else { Err(ENOTDIR) }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        DROPPED.lock().push(self.number);
        commit::wake_writer();
    }
}

impl FileSystem {
    /// There is never more than one in memory for a number.
    pub fn node(&mut self, number: u32) -> Result<Rc<Inode>, Errno> {
        const ONLY_IN_EXT4: u32 = 0x1008_0000; // extents, and data in the inode
        if let Some(inode) = self.nodes.get(&number).and_then(Weak::upgrade) {
            return Ok(inode);
        }
        let on_disk = self.read_inode(number)?;
        let kind = on_disk.kind();
        let is_known =
            matches!(kind, S_IFREG | S_IFDIR | S_IFLNK | S_IFIFO | S_IFSOCK | S_IFCHR | S_IFBLK);
        if !is_known || on_disk.flags & ONLY_IN_EXT4 != 0 || on_disk.size() > self.largest_file() {
            return Err(damaged());
        }
        let [changed, modified, accessed] = self.times_of(number, &on_disk)?;
        // Its dirty pages outlive it.
        let new_pages = || PageCache::with_store(on_disk.size(), Box::new(file::Contents(number)));
        let pages =
            (kind == S_IFREG).then(|| self.dirty.get(&number).cloned().unwrap_or_else(new_pages));
        let inode = Rc::new_cyclic(|me| {
            let (size, sectors, is_in_changed) = Default::default();
            let pipe = (kind == S_IFIFO).then(fifo::new);
            let node = Node { number, kind, me: me.clone(), size, sectors, is_in_changed, pipe };
            let inode =
                Inode::new(&VOLUME, on_disk.mode as u32, self.owner_of(&on_disk), Box::new(node));
            Inode { number: number as u64, pages, flags: on_disk.flags, ..inode }
        });
        refresh(&inode, &on_disk);
        inode.changed.set(changed);
        inode.modified.set(modified);
        inode.accessed.set(accessed);
        inode.is_rewritten.set(self.is_rewritten(number));
        self.nodes.insert(number, Rc::downgrade(&inode));
        Ok(inode)
    }

    /// The top folder.
    pub fn top(&mut self) -> Result<Rc<Inode>, Errno> {
        let on_disk = self.read_inode(ROOT_INODE)?;
        if on_disk.kind() != S_IFDIR || on_disk.links == 0 {
            return Err(damaged());
        }
        self.next_entry(ROOT_INODE, 0)?;
        if !self.user.is_root() {
            self.top_owner = self.owner_of(&on_disk);
        }
        self.node(ROOT_INODE)
    }

    /// Its name holds it in memory, so it is deleted when that lets go.
    fn note_lost_name(&mut self, number: u32) -> Result<(), Errno> {
        if self.read_inode(number)?.links == 0 { self.add_orphan(number) } else { Ok(()) }
    }

    /// Acts on the notes. Nobody is waiting for an answer, and a failure of the disk will be met again.
    pub fn catch_up(&mut self) {
        loop {
            let Some(inode) = CHANGED.lock().pop_front() else { break };
            node_of(&inode).is_in_changed.set(false);
            if inode.is_rewritten.get() {
                self.mark_rewritten(inode.number as u32);
            }
            _ = self.make_room().and_then(|()| self.save_attributes(&inode, false));
        }
        let dropped = mem::take(&mut *DROPPED.lock());
        for number in dropped {
            if self.nodes.get(&number).is_some_and(|node| node.strong_count() == 0) {
                self.nodes.remove(&number);
                self.indexes.remove(&number);
                if self.orphans.contains(&number) {
                    _ = self.finish_orphan(number);
                }
            }
        }
    }
}

pub fn has_notes() -> bool {
    !CHANGED.lock().is_empty() || !DROPPED.lock().is_empty()
}

/// What an earlier mount left.
pub fn forget_notes() {
    CHANGED.lock().clear();
    DROPPED.lock().clear();
}
