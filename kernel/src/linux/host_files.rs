//! The host's installed software: a read-only file system whose names and pages are fetched when they
//! are first used. The host decides what is in it.

use abi::errno::{EIO, ENOENT, Errno};
use abi::root::{Answer, Listed, MOST_ENTRIES, Node, Question};
use abi::{PAGE_SIZE, channel::MAX_PAYLOAD};
use alloc::{boxed::Box, collections::BTreeMap, rc::Rc, vec::Vec};
use arch::frames::{self, Frame};
use arch::heap;
use arch::sync::{Global, Lock};
use linux_raw_sys::general::*;

use crate::fs::{DirEntry, Inode, InodeOps, NewFile, User, Volume, ramfs};
use crate::host;
use crate::memory::{PageCache, Store};

static VOLUME: Volume = Volume { is_read_only: true, ..Volume::new(6, V9FS_MAGIC) };

type Path = Rc<[u8]>;

/// What the host has said of each path, even that there is nothing there.
static KNOWN: Lock<BTreeMap<Path, Option<Rc<Inode>>>> = Lock::new(BTreeMap::new());
/// Each part of a folder that the host has listed, by the position of its first entry.
static LISTINGS: Lock<BTreeMap<(Path, u64), Vec<Listed>>> = Lock::new(BTreeMap::new());
/// Bytes of heap that those two have taken since they were last pruned.
static GROWTH: Global<usize> = Global::new(0);

/// In an overlay, the host's entries have the positions from here on.
pub const BELOW: u64 = 1 << 40;

/// Each has its path, which for the root is empty.
struct Folder(Path);
struct Contents(Path);

/// The host shows its name, and keeps back its contents.
struct Private;

impl InodeOps for Private {
    fn denies(&self) -> u32 {
        R_OK | X_OK
    }
}

/// A directory in memory, through which one of the host's shows.
struct Overlay {
    above: Box<dyn InodeOps>,
    below: Folder,
}

pub fn overlay(path: &[u8]) -> Box<dyn InodeOps> {
    Box::new(Overlay { above: ramfs::directory(), below: Folder(path.into()) })
}

fn new_inode(path: Path, Node { number, mode, size, modified, text }: Node) -> Rc<Inode> {
    let (ops, pages): (Box<dyn InodeOps>, _) = match mode & S_IFMT {
        _ if mode & 0o777 == 0 => (Box::new(Private), None),
        S_IFDIR => (Box::new(Folder(path)), None),
        S_IFLNK => (Box::new(ramfs::Symlink(text)), None),
        _ => {
            (Box::new(ramfs::Regular), Some(PageCache::with_store(size, Box::new(Contents(path)))))
        }
    };
    let inode = Inode { number, pages, ..Inode::new(&VOLUME, mode, User::ROOT, ops) };
    inode.links.set(1);
    inode.modified.set(modified);
    inode.changed.set(modified);
    Rc::new(inode)
}

/// Whatever nobody is using can be asked for again.
fn make_room(bytes: usize) -> Result<(), Errno> {
    GROWTH.set(GROWTH.get() + bytes);
    if GROWTH.get() as u64 > frames::total_pages() * PAGE_SIZE / 64
        || heap::check_room(bytes).is_err()
    {
        KNOWN
            .lock()
            .retain(|_, inode| inode.as_ref().is_some_and(|inode| Rc::strong_count(inode) > 1));
        LISTINGS.lock().clear();
        GROWTH.set(0);
    }
    heap::check_room(bytes)
}

impl InodeOps for Folder {
    fn lookup(&self, name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
        let path = [&self.0, &b"/"[..], name].concat();
        if let Some(known) = KNOWN.lock().get(&path[..]) {
            return Ok(known.clone());
        }
        make_room(2 * size_of::<Inode>() + path.len())?;
        let path: Path = path.into();
        let inode = match host::ask(Question::Describe, &path, |answer, _| answer) {
            Answer::Node(node) => Some(new_inode(path.clone(), node)),
            Answer::Failed(ENOENT) => None,
            other => return Err(errno_of(other)),
        };
        KNOWN.lock().insert(path, inode.clone());
        Ok(inode)
    }

    fn next_entry(&self, position: u64) -> Result<Option<DirEntry>, Errno> {
        let index = position % MOST_ENTRIES;
        let part = (self.0.clone(), position - index);
        if !LISTINGS.lock().contains_key(&part) {
            let entries = match host::ask(Question::List(part.1), &self.0, |answer, _| answer) {
                Answer::Entries(entries) => entries,
                other => return Err(errno_of(other)),
            };
            let names: usize = entries.iter().map(|entry| entry.name.len()).sum();
            make_room((entries.len() + 2) * size_of::<Listed>() + names + self.0.len())?;
            LISTINGS.lock().insert(part.clone(), entries);
        }
        let entry = LISTINGS.lock()[&part].get(index as usize).cloned();
        Ok(entry.map(|Listed { name, number, mode }| DirEntry { position, name, number, mode }))
    }
}

fn errno_of(answer: Answer) -> Errno {
    if let Answer::Failed(errno) = answer { errno } else { EIO }
}

impl Store for Contents {
    fn batch(&self) -> u64 {
        MAX_PAYLOAD as u64 / PAGE_SIZE
    }

    fn read_pages(&self, first: u64, to: &[Frame]) -> Result<(), Errno> {
        let question = Question::Read {
            offset: first * PAGE_SIZE,
            length: to.len() as u32 * PAGE_SIZE as u32,
        };
        host::ask(question, &self.0, |answer, bytes| {
            to.iter()
                .zip(bytes.chunks(PAGE_SIZE as usize))
                .for_each(|(frame, part)| frame.write(0, part));
            if answer == Answer::Bytes { Ok(()) } else { Err(errno_of(answer)) }
        })
    }
}

impl InodeOps for Overlay {
    fn size(&self, inode: &Inode) -> u64 {
        self.above.size(inode)
    }

    fn lookup(&self, name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
        match self.above.lookup(name)? {
            None => self.below.lookup(name),
            found => Ok(found),
        }
    }

    fn next_entry(&self, position: u64) -> Result<Option<DirEntry>, Errno> {
        if let Some(entry) = self.above.next_entry(position)? {
            return Ok(Some(entry));
        }
        let mut position = position.saturating_sub(BELOW);
        while let Some(entry) = self.below.next_entry(position)? {
            if self.above.lookup(&entry.name)?.is_none() {
                return Ok(Some(DirEntry { position: BELOW + position, ..entry }));
            }
            position += 1;
        }
        Ok(None)
    }

    fn create(&self, parent: &Inode, name: &[u8], new: NewFile) -> Result<Rc<Inode>, Errno> {
        self.above.create(parent, name, new)
    }

    fn link(&self, parent: &Inode, name: &[u8], inode: &Rc<Inode>) -> Result<(), Errno> {
        self.above.link(parent, name, inode)
    }

    fn unlink(&self, parent: &Inode, name: &[u8]) -> Result<(), Errno> {
        self.above.unlink(parent, name)
    }

    fn rename(&self, from: (&Inode, &[u8]), to: (&Inode, &[u8])) -> Result<(), Errno> {
        self.above.rename(from, to)
    }

    fn exchange(&self, one: (&Inode, &[u8]), other: (&Inode, &[u8])) -> Result<(), Errno> {
        self.above.exchange(one, other)
    }
}
