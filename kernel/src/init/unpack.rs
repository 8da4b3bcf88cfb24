//! Turns the host's archive into files.

use abi::PAGE_SIZE;
use abi::archive::{Content, Entry};
use abi::errno::{ENOENT, Errno};
use alloc::{rc::Rc, vec::Vec};
use arch::{frames::Archive, sync::Lock};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};

use crate::fs::{self, Inode, NewFile, User, ramfs};
use crate::{host, linux::host_files};

/// The inode that each entry became, or for a hard link, the last that any did. So they are in order.
static INODE_NUMBERS: Lock<Vec<u64>> = Lock::new(Vec::new());

/// Which entry of the archive a file began as.
pub(super) fn origin(inode: &Inode) -> Option<u32> {
    let numbers = INODE_NUMBERS.lock();
    let index = numbers.partition_point(|number| *number < inode.number);
    (*inode.volume == ramfs::VOLUME && numbers.get(index) == Some(&inode.number))
        .then_some(index as u32)
}

pub fn unpack(entries: Vec<Entry>, mut archive: Archive) {
    let (mut numbers, mut last) = (Vec::with_capacity(entries.len()), 0);
    for entry in entries {
        host::heartbeat();
        let inode = add(entry, &mut archive).expect("the host has checked that they fit");
        last = inode.number.max(last);
        numbers.push(last);
    }
    *INODE_NUMBERS.lock() = numbers;
}

fn add(entry: Entry, archive: &mut Archive) -> Result<Rc<Inode>, Errno> {
    let slash = entry.path.iter().rposition(|byte| *byte == b'/').ok_or(ENOENT)?;
    let (parent, name) = (find(&entry.path[..slash])?, &entry.path[slash + 1..]);
    let owner = User { uid: entry.owner, gid: entry.owner };
    let (kind, text): (u32, &[u8]) = match &entry.content {
        Content::Directory => (S_IFDIR, &[]),
        Content::Symlink(text) => (S_IFLNK, text),
        Content::File { .. } => (S_IFREG, &[]),
        Content::Overlay => {
            let ops = host_files::overlay(&entry.path);
            let inode = Rc::new(Inode::new(parent.volume, S_IFDIR | entry.permissions, owner, ops));
            return parent.ops.link(&parent, name, &inode).map(|()| inode);
        }
        Content::HardLink(first) => {
            let inode = find(first)?;
            return parent.ops.link(&parent, name, &inode).map(|()| inode);
        }
    };
    let mode = kind | entry.permissions;
    let inode = parent.ops.create(&parent, name, NewFile { mode, owner, text })?;
    inode.modified.set(entry.modified);
    if let (Content::File { size }, Some(pages)) = (entry.content, &inode.pages) {
        pages.adopt(size, (0..size.div_ceil(PAGE_SIZE)).map(|_| archive.take_page()));
    }
    Ok(inode)
}

fn find(path: &[u8]) -> Result<Rc<Inode>, Errno> {
    let mut inode = fs::root().inode.clone();
    for name in path.split(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
        inode = inode.ops.lookup(name)?.ok_or(ENOENT)?;
    }
    Ok(inode)
}
