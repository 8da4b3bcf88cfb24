//! Turns the host's archive into files.

use abi::PAGE_SIZE;
use abi::archive::{Content as Packed, Entry};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};

use crate::arch::{frames::Archive, sync::Lock};
use crate::fs::{self, Content, FileData, Inode, directory};

pub fn unpack(entries: alloc::vec::Vec<Entry>, mut archive: Archive) {
    for entry in entries {
        let (kind, content) = match entry.content {
            Packed::Directory => (S_IFDIR, Content::Directory(Lock::default())),
            Packed::Symlink(target) => (S_IFLNK, Content::Symlink(target)),
            Packed::File { size } => {
                let frames = (0..size.div_ceil(PAGE_SIZE)).map(|_| archive.take_page());
                (S_IFREG, Content::File(Lock::new(FileData::of(size, frames))))
            }
        };
        let inode = Inode::new(kind | entry.permissions, content);
        inode.uid.set(entry.owner);
        inode.gid.set(entry.owner);
        inode.modified.set(entry.modified as i64);

        let mut names = entry.path.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
        let name = names.next_back().expect("the root is not in the archive");
        let mut parent = fs::root();
        for step in names {
            parent = directory::lookup(&parent, step).expect("a directory comes before its files");
        }
        directory::insert(&parent, name, &inode);
    }
}
