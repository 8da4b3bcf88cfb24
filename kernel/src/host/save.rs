//! `--save`: sends files back to the host.

use abi::PAGE_SIZE;
use abi::channel::{Saved, SavedKind, ToHost};
use abi::errno::{EINVAL, ENAMETOOLONG, Errno};
use alloc::{collections::BTreeSet, rc::Rc, vec, vec::Vec};
use linux_raw_sys::general::{AT_FDCWD, PATH_MAX};

use super::send;
use crate::fs::{Content, FileData, Inode, path};

pub fn send_all(paths: &[Vec<u8>]) {
    for path in paths {
        send(&ToHost::SaveBegin, &[]);
        let result = path::find(AT_FDCWD, path, true).and_then(send_tree);
        send(&ToHost::SaveEnd(result), &[]);
    }
}

/// Keeps its own stack of directories, since they can nest deeper than the kernel's stack allows.
fn send_tree(top: Rc<Inode>) -> Result<(), Errno> {
    let mut sent = BTreeSet::new();
    if !send_one(&top, &[], &mut sent) {
        return Err(EINVAL);
    }
    let (mut path, mut result) = (Vec::new(), Ok(()));
    let mut open = vec![(top, 0, 0)];
    while let Some((inode, position, path_length)) = open.pop() {
        let Content::Directory(directory) = &inode.content else { continue };
        let Some((position, name, child)) = directory.lock().next_from(position) else { continue };
        open.push((inode, position + 1, path_length));
        path.truncate(path_length);
        path.extend(if path_length == 0 { &b""[..] } else { b"/" });
        path.extend(name);
        if path.len() >= PATH_MAX as usize {
            result = Err(ENAMETOOLONG); // the rest is still worth having
        } else if send_one(&child, &path, &mut sent) {
            open.push((child, 0, path.len()));
        }
    }
    result
}

/// Returns false for a device or a pipe, which has no contents to keep. `sent` has the files with
/// several names whose data has gone already.
fn send_one(inode: &Inode, path: &[u8], sent: &mut BTreeSet<u64>) -> bool {
    let kind = match &inode.content {
        Content::Directory(_) => SavedKind::Directory,
        Content::Symlink(target) => SavedKind::Symlink(target.clone()),
        Content::File(data) => SavedKind::File { size: data.lock().size() },
        _ => return false,
    };
    let saved = Saved {
        path: path.to_vec(),
        kind,
        inode: inode.number,
        links: inode.links.get(),
        permissions: inode.mode.get() & 0o777,
        modified: inode.modified.get(),
        origin: inode.origin.get(),
        is_rewritten: inode.is_rewritten.get(),
    };
    send(&ToHost::SaveEntry(saved), &[]);
    if let Content::File(data) = &inode.content
        && (inode.links.get() == 1 || sent.insert(inode.number))
    {
        send_pages(&data.lock());
    }
    true
}

fn send_pages(data: &FileData) {
    let mut page = vec![0; PAGE_SIZE as usize];
    for (index, frame) in data.pages() {
        let offset = index * PAGE_SIZE;
        frame.read(0, &mut page);
        send(&ToHost::SaveData(offset), &page[..PAGE_SIZE.min(data.size() - offset) as usize]);
    }
}
