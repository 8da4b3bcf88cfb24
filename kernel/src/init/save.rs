//! `--save`: sends files back to the host.

use abi::PAGE_SIZE;
use abi::channel::{Saved, SavedKind, ToHost};
use abi::errno::{EINVAL, ENAMETOOLONG, ENOENT, Errno};
use alloc::{collections::BTreeSet, rc::Rc, vec, vec::Vec};
use linux_raw_sys::general::{AT_FDCWD, PATH_MAX, S_IFDIR, S_IFLNK};

use super::unpack;
use crate::fs::{DirEntry, Inode, Link, ramfs};
use crate::{host::send, memory::PageCache, process::caller};

pub fn send_all(paths: &[Vec<u8>]) {
    for path in paths {
        send(&ToHost::SaveBegin, &[]);
        let result =
            caller::find(AT_FDCWD, path, true).and_then(|top| send_tree(top.inode.clone()));
        send(&ToHost::SaveEnd(result), &[]);
    }
}

/// Keeps its own stack of directories, since they can nest deeper than the kernel's stack allows.
fn send_tree(top: Rc<Inode>) -> Result<(), Errno> {
    let mut sent = BTreeSet::new();
    if !send_one(&top, &[], &mut sent)? {
        return Err(EINVAL);
    }
    let (mut path, mut result) = (Vec::new(), Ok(()));
    let mut open = vec![(top, 0, 0)];
    while let Some((inode, position, path_length)) = open.pop() {
        if !inode.is(S_IFDIR) {
            continue;
        }
        let Some(DirEntry { position, name, .. }) = inode.ops.next_entry(position)? else {
            continue;
        };
        let child = inode.ops.lookup(&name)?.ok_or(ENOENT)?;
        open.push((inode, position + 1, path_length));
        path.truncate(path_length);
        path.extend(if path_length == 0 { &b""[..] } else { b"/" });
        path.extend(name);
        if path.len() >= PATH_MAX as usize {
            result = Err(ENAMETOOLONG); // the rest is still worth having
        } else if send_one(&child, &path, &mut sent)? {
            open.push((child, 0, path.len()));
        }
    }
    result
}

/// Returns false for a device, a pipe, or what is in /proc or is the host's: there is nothing to keep.
/// `sent` has the files with several names whose data has gone already.
fn send_one(inode: &Inode, path: &[u8], sent: &mut BTreeSet<u64>) -> Result<bool, Errno> {
    let kind = match &inode.pages {
        _ if inode.volume.is_made_up || inode.volume.is_read_only => return Ok(false),
        Some(pages) => SavedKind::File { size: pages.size() },
        None if inode.is(S_IFDIR) => SavedKind::Directory,
        None if inode.is(S_IFLNK)
            && let Link::Text(text) = inode.ops.read_link()? =>
        {
            SavedKind::Symlink(text)
        }
        None => return Ok(false),
    };
    let origin = unpack::origin(inode);
    let is_new = origin.is_none() && *inode.volume == ramfs::VOLUME;
    let saved = Saved {
        path: path.to_vec(),
        kind,
        inode: identity(inode),
        links: inode.links.get(),
        permissions: inode.mode.get() & 0o777,
        modified: inode.modified.get(),
        origin,
        is_rewritten: is_new || inode.is_rewritten.get(),
    };
    send(&ToHost::SaveEntry(saved), &[]);
    if let Some(pages) = &inode.pages
        && (inode.links.get() == 1 || sent.insert(identity(inode)))
    {
        send_pages(pages)?;
    }
    Ok(true)
}

/// Holes are left out.
fn send_pages(pages: &PageCache) -> Result<(), Errno> {
    let (mut bytes, mut next) = (vec![0; PAGE_SIZE as usize], 0);
    while let Some((index, frame)) = pages.next_data(next)? {
        let offset = index * PAGE_SIZE;
        frame.read(0, &mut bytes);
        send(&ToHost::SaveData(offset), &bytes[..PAGE_SIZE.min(pages.size() - offset) as usize]);
        next = index + 1;
    }
    Ok(())
}

/// Each volume has its own numbers.
fn identity(inode: &Inode) -> u64 {
    inode.volume.number << 48 | inode.number
}
