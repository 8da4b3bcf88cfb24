//! The file system that lives in memory. A file is its pages in the page cache, and nothing more.

use abi::errno::*;
use alloc::{boxed::Box, collections::BTreeMap, rc::Rc, vec::Vec};
use arch::{heap, sync::Lock, uaccess::UserPtr};
use linux_raw_sys::{general::*, ioctl::FIONREAD};

use super::events::announce;
use super::{DirEntry, File, FileOps, Inode, InodeOps, Link, NewFile, User, Volume, fifo};
use crate::memory::{PageCache, UserBuffer};

pub static VOLUME: Volume = Volume::new(1, TMPFS_MAGIC);

pub(super) fn root(ops: Box<dyn InodeOps>) -> Rc<Inode> {
    let root = Inode::new(&VOLUME, S_IFDIR | 0o755, User::ROOT, ops);
    root.links.set(2);
    Rc::new(root)
}

pub fn directory() -> Box<dyn InodeOps> {
    Box::new(Directory::default())
}

pub fn new_inode(NewFile { mode, owner, text }: NewFile) -> Rc<Inode> {
    let ops: Box<dyn InodeOps> = match mode & S_IFMT {
        S_IFDIR => directory(),
        S_IFSOCK => Box::new(Unopenable),
        S_IFLNK => Box::new(Symlink(text.to_vec())),
        S_IFIFO => fifo::new(),
        _ => Box::new(Regular),
    };
    let pages = (mode & S_IFMT == S_IFREG).then(Rc::default);
    Rc::new(Inode { pages, ..Inode::new(&VOLUME, mode, owner, ops) })
}

/// A socket's name, which only connect can use.
pub struct Unopenable;

impl InodeOps for Unopenable {
    fn open(&self, _: u32) -> Result<Box<dyn FileOps>, Errno> {
        Err(ENXIO)
    }
}

/// A file whose bytes are in its inode's `pages`.
pub struct Regular;

fn pages(inode: &Inode) -> &PageCache {
    inode.pages.as_ref().expect("a regular file has pages")
}

impl InodeOps for Regular {
    fn open(&self, _: u32) -> Result<Box<dyn FileOps>, Errno> {
        Ok(Box::new(Regular))
    }

    fn size(&self, inode: &Inode) -> u64 {
        pages(inode).size()
    }

    fn truncate(&self, inode: &Inode, size: u64) -> Result<(), Errno> {
        pages(inode).set_size(size);
        Ok(())
    }
}

impl FileOps for Regular {
    fn read(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if !file.has(O_NOATIME) {
            file.inode.mark_accessed();
        }
        let outcome = pages(&file.inode).read(offset, buffer);
        if buffer.done() > 0 {
            announce(&file.name, IN_ACCESS);
        }
        outcome
    }

    fn write(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if buffer.remaining() > 0 {
            file.inode.mark_modified();
            announce(&file.name, IN_MODIFY);
        }
        pages(&file.inode).write(offset, buffer)
    }

    fn ioctl(&self, file: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        match request {
            FIONREAD => argument.write(&(file.inode.size().wrapping_sub(file.offset.get()) as u32)),
            _ => Err(ENOTTY),
        }
    }
}

pub struct Symlink(pub Vec<u8>);

impl InodeOps for Symlink {
    fn size(&self, _: &Inode) -> u64 {
        self.0.len() as u64
    }

    fn read_link(&self) -> Result<Link, Errno> {
        Ok(Link::Text(self.0.clone()))
    }
}

#[derive(Default)]
struct Directory(Lock<Entries>);

/// Each name keeps its position for life, so a listing skips nothing while others are deleted.
#[derive(Default)]
struct Entries {
    by_name: BTreeMap<Rc<[u8]>, (u64, Rc<Inode>)>,
    by_position: BTreeMap<u64, Rc<[u8]>>,
    names_made: u64,
}

/// Enough for a new inode too, and for a symlink's text.
fn check_room_for(name: &[u8]) -> Result<(), Errno> {
    heap::check_room_for_file(size_of::<Inode>() + 2 * name.len() + PATH_MAX as usize)
        .map_err(|_| ENOSPC)
}

/// A directory links to itself by "." and to its parent by "..".
fn count_links(parent: &Inode, inode: &Inode, change: i32) {
    let extra = if inode.is(S_IFDIR) { change } else { 0 };
    inode.links.set(inode.links.get().wrapping_add_signed(change + extra));
    parent.links.set(parent.links.get().wrapping_add_signed(extra));
}

impl InodeOps for Directory {
    fn size(&self, _: &Inode) -> u64 {
        20 * (2 + self.0.lock().by_name.len() as u64) // as tmpfs counts
    }

    fn lookup(&self, name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
        Ok(self.0.lock().by_name.get(name).map(|(_, inode)| inode.clone()))
    }

    fn next_entry(&self, position: u64) -> Result<Option<DirEntry>, Errno> {
        let entries = self.0.lock();
        Ok(entries.by_position.range(position..).next().map(|(&position, name)| {
            let (_, inode) = &entries.by_name[name];
            DirEntry { position, name: name.to_vec(), number: inode.number, mode: inode.mode.get() }
        }))
    }

    fn create(&self, parent: &Inode, name: &[u8], new: NewFile) -> Result<Rc<Inode>, Errno> {
        let inode = new_inode(new);
        self.link(parent, name, &inode)?;
        Ok(inode)
    }

    /// It takes the place of any file that has the name, for which there is always room.
    fn link(&self, parent: &Inode, name: &[u8], inode: &Rc<Inode>) -> Result<(), Errno> {
        let mut entries = self.0.lock();
        if let Some((_, old)) = entries.by_name.get_mut(name) {
            count_links(parent, old, -1);
            count_links(parent, inode, 1);
            *old = inode.clone();
            return Ok(());
        }
        check_room_for(name)?;
        let (position, name) = (entries.names_made, Rc::<[u8]>::from(name));
        entries.names_made += 1;
        entries.by_position.insert(position, name.clone());
        entries.by_name.insert(name, (position, inode.clone()));
        count_links(parent, inode, 1);
        Ok(())
    }

    fn unlink(&self, parent: &Inode, name: &[u8]) -> Result<(), Errno> {
        let mut entries = self.0.lock();
        let (position, inode) = entries.by_name.remove(name).ok_or(ENOENT)?;
        entries.by_position.remove(&position);
        count_links(parent, &inode, -1);
        Ok(())
    }

    /// Nothing here sleeps, so nobody sees the file with both names.
    fn rename(&self, from: (&Inode, &[u8]), to: (&Inode, &[u8])) -> Result<(), Errno> {
        let ((old_parent, old_name), (new_parent, new_name)) = (from, to);
        let inode = self.lookup(old_name)?.ok_or(ENOENT)?;
        new_parent.ops.link(new_parent, new_name, &inode)?;
        self.unlink(old_parent, old_name)
    }

    fn exchange(&self, one: (&Inode, &[u8]), other: (&Inode, &[u8])) -> Result<(), Errno> {
        let file = |(parent, name): (&Inode, &[u8])| parent.ops.lookup(name)?.ok_or(ENOENT);
        let (first, second) = (file(one)?, file(other)?);
        self.link(one.0, one.1, &second)?;
        other.0.ops.link(other.0, other.1, &first)
    }
}
