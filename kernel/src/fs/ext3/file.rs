//! An open file on the disk, and the store behind its pages. Fetching a page takes the lock, so whatever
//! needs one gets it first and holds it.

use abi::PAGE_SIZE;
use abi::errno::*;
use alloc::rc::{Rc, Weak};
use alloc::vec;
use arch::{frames::Frame, uaccess::UserPtr};
use core::ops::Range;
use linux_raw_sys::general::{__O_SYNC, FS_SYNC_FL, IN_MODIFY, O_DSYNC};

use super::tree::Found;
use super::{FileSystem, change, commit, look, recording};
use crate::fs::ramfs::Regular;
use crate::fs::{File, FileOps, Inode, events::announce};
use crate::memory::{PageCache, Store, UserBuffer};

pub struct Open;

impl FileOps for Open {
    fn read(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        Regular.read(file, offset, buffer)
    }

    fn write(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if buffer.remaining() == 0 {
            return Ok(());
        }
        let outcome = write_pages(&file.inode, offset, buffer);
        if buffer.done() > 0 {
            file.inode.mark_modified();
            announce(&file.name, IN_MODIFY);
            let finished = if file.has(O_DSYNC) || file.inode.flags & FS_SYNC_FL != 0 {
                let written = offset..offset + buffer.done() as u64;
                commit::sync_file(file.inode.number as u32, written, !file.has(__O_SYNC))
            } else {
                look(FileSystem::commit_early)
            };
            finished.inspect_err(|_| buffer.end_at(0))?;
        }
        outcome
    }

    fn ioctl(&self, file: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        Regular.ioctl(file, request, argument)
    }
}

/// The bytes come by way of the heap. A commit during the user copy must not find them half written.
fn write_pages(inode: &Inode, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
    let mut bytes = vec![0; buffer.remaining().min(PAGE_SIZE as usize)];
    let mut pages_done: u32 = 0;
    while buffer.remaining() > 0 {
        let (before, at) = (buffer.done(), offset + buffer.done() as u64);
        let room = bytes.len().min((PAGE_SIZE - at % PAGE_SIZE) as usize);
        let copied = buffer.copy_in(&mut bytes[..room]);
        let count = buffer.done() - before;
        let written = if count > 0 { write(inode, at, &bytes[..count]) } else { Ok(0) };
        if written != Ok(count) {
            buffer.end_at(before + written.unwrap_or(0));
            return written.and(Err(ENOSPC));
        }
        copied?;
        pages_done += 1;
        // A commit can fall in the middle of a long write. A few such places stand for all.
        if pages_done.is_power_of_two() && buffer.remaining() > 0 {
            look(FileSystem::commit_early)?;
        }
    }
    Ok(())
}

/// The bytes lie within one page. Returns how many there was room for.
pub fn write(inode: &Inode, offset: u64, bytes: &[u8]) -> Result<usize, Errno> {
    let (number, pages) = (inode.number as u32, pages_of(inode)?);
    let (page, end) = (pages.page(offset / PAGE_SIZE)?, pages.size());
    let leaves_a_gap = offset / PAGE_SIZE > end / PAGE_SIZE;
    let _held = if leaves_a_gap { page_around(pages, end)? } else { None };
    look(|fs| {
        if offset >= fs.largest_file() {
            return Err(EFBIG);
        }
        fs.make_room()?;
        if leaves_a_gap {
            fs.mark_edge_dirty(number, pages, end);
        }
        fs.write(number, pages, page, offset, bytes)
    })
}

pub fn truncate(inode: &Inode, size: u64) -> Result<(), Errno> {
    let pages = pages_of(inode)?;
    let _held = page_around(pages, size.min(pages.size()))?;
    change(|fs| {
        if size > fs.largest_file() {
            Err(EFBIG)
        } else {
            fs.truncate(inode.number as u32, pages, size)
        }
    })
}

fn pages_of(inode: &Inode) -> Result<&Rc<PageCache>, Errno> {
    inode.pages.as_ref().ok_or(EINVAL)
}

/// None if `offset` is between two pages.
fn page_around(pages: &PageCache, offset: u64) -> Result<Option<Frame>, Errno> {
    if offset.is_multiple_of(PAGE_SIZE) {
        Ok(None)
    } else {
        pages.page(offset / PAGE_SIZE).map(Some)
    }
}

/// By the inode's number.
pub struct Contents(pub u32);

impl Contents {
    fn inode(&self) -> Result<Rc<Inode>, Errno> {
        look(|fs| fs.nodes.get(&self.0).and_then(Weak::upgrade).ok_or(EIO))
    }
}

impl Store for Contents {
    fn batch(&self) -> u64 {
        32
    }

    fn read_pages(&self, first: u64, to: &[Frame]) -> Result<(), Errno> {
        look(|fs| fs.read_pages(self.0, first, to))
    }

    fn write_back(&self, _: &PageCache) -> Result<(), Errno> {
        look(|fs| fs.sync(true))
    }

    fn sync(&self, _: &PageCache, bytes: Range<u64>) -> Result<(), Errno> {
        commit::sync_file(self.0, bytes, true)
    }

    fn expect_store(&self) {
        recording::expect_store();
    }

    fn reserve(&self, index: u64) -> Result<(), Errno> {
        let inode = self.inode()?;
        let pages = pages_of(&inode)?;
        // Another thread may take the page away while we wait for the lock.
        while index * PAGE_SIZE < pages.size() {
            let _held = pages.page(index)?;
            let is_done = look(|fs| {
                fs.make_room()?;
                let is_there = pages.page_in_memory(index).is_some();
                if is_there { fs.fill_page(self.0, pages, index).map(|()| true) } else { Ok(false) }
            })?;
            if is_done {
                return Ok(());
            }
        }
        Err(EINVAL)
    }

    fn punch_hole(&self, bytes: Range<u64>) -> Result<(), Errno> {
        let inode = self.inode()?;
        let (_guard, pages) = (inode.lock_io(), pages_of(&inode)?);
        let bytes = bytes.start..bytes.end.min(pages.size().next_multiple_of(PAGE_SIZE));
        if bytes.is_empty() {
            return Ok(());
        }
        let _held = (page_around(pages, bytes.start)?, page_around(pages, bytes.end)?);
        change(|fs| fs.punch_hole(self.0, pages, bytes))
    }

    fn hole_at(&self, index: u64) -> Result<u64, Errno> {
        look(|fs| match fs.find_block(self.0, index * PAGE_SIZE / fs.block_size())? {
            Found::Block(_) => Ok(0),
            Found::Hole(blocks) => Ok(blocks * fs.block_size() / PAGE_SIZE),
        })
    }
}
