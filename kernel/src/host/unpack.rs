//! Turns the host's archive into files.

use abi::PAGE_SIZE;
use abi::archive::{Content as Packed, Entry};
use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};

use crate::arch::{frames::Archive, sync::Lock};
use crate::fs::{self, Content, FileData, Inode, directory};

pub fn unpack(entries: Vec<Entry>, mut archive: Archive) {
    for (index, entry) in (0..).zip(entries) {
        super::show_life();
        let slash = entry.path.iter().rposition(|byte| *byte == b'/').expect("paths are absolute");
        let (parent, name) = (find(&entry.path[..slash]), &entry.path[slash + 1..]);
        let (kind, content) = match entry.content {
            Packed::Directory => (S_IFDIR, Content::Directory(Lock::default())),
            Packed::Symlink(target) => (S_IFLNK, Content::Symlink(target)),
            Packed::File { size } => {
                let frames = (0..size.div_ceil(PAGE_SIZE)).map(|_| archive.take_page());
                (S_IFREG, Content::File(Lock::new(FileData::of(size, frames))))
            }
            Packed::HardLink(first) => {
                directory::insert(&parent, name, &find(&first));
                continue;
            }
        };
        let inode = Inode::new(kind | entry.permissions, content);
        inode.uid.set(entry.owner);
        inode.gid.set(entry.owner);
        inode.modified.set(entry.modified);
        inode.origin.set(Some(index));
        directory::insert(&parent, name, &inode);
    }
}

fn find(path: &[u8]) -> Rc<Inode> {
    let mut inode = fs::root();
    for name in path.split(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
        inode = directory::lookup(&inode, name).expect("it came earlier in the archive");
    }
    inode
}
