//! Undoes what one run of a search has done to the files in memory. It handles what is common: new files, and
//! writes to small old ones. After anything else, the host boots a new machine.

use abi::PAGE_SIZE;
use abi::errno::{EINVAL, ELOOP, Errno};
use alloc::{rc::Rc, vec, vec::Vec};
use linux_raw_sys::general::S_IFDIR;

use crate::fs::{self, DirEntry, Inode, Name, User, directory, path, ramfs};
use crate::linux::host_files;

/// Copies are kept of small files only, up to this many bytes for one and for all.
const LARGEST_COPY: u64 = 64 << 10;
const ALL_COPIES: u64 = 1 << 20;
/// The kernel's stack is small.
const DEEPEST_NEW_FOLDER: u32 = 8;

pub struct Files(Vec<Original>);

struct Original {
    name: Rc<Name>,
    /// Its mode, owner, group and number of links.
    attributes: [u32; 4],
    /// When it was modified, and changed.
    times: [i64; 2],
    /// A directory's names, with their inodes' numbers.
    entries: Vec<(Vec<u8>, u64)>,
    copy: Option<Vec<u8>>,
}

impl Files {
    pub fn as_they_are() -> Files {
        let (mut all, mut to_visit, mut room) = (Vec::new(), vec![fs::root()], ALL_COPIES);
        while let Some(name) = to_visit.pop() {
            let inode = name.inode.clone();
            let entries = entries_in_memory(&inode);
            let children = entries.iter().filter_map(|(text, _)| name.child(text).ok().flatten());
            to_visit.extend(children.filter(|child| *child.inode.volume == ramfs::VOLUME));
            let pages = inode.pages.as_ref().filter(|pages| pages.size() <= LARGEST_COPY.min(room));
            let copy = pages.and_then(|pages| {
                let mut bytes = vec![0; pages.size() as usize];
                room -= pages.size();
                pages.read_at(0, &mut bytes).ok().map(|_| bytes)
            });
            let (attributes, times) =
                (attributes(&inode), [inode.modified.get(), inode.changed.get()]);
            all.push(Original { name, attributes, times, entries, copy });
        }
        Files(all)
    }

    /// Returns whether they are all as they were.
    pub fn restore(&self) -> bool {
        self.0.iter().all(|original| original.restore().is_ok())
    }
}

impl Original {
    fn restore(&self) -> Result<(), Errno> {
        let inode = &self.name.inode;
        // A write through a mapping changes no time.
        let may_be_written = inode.was_opened_to_write.take() && inode.pages.is_some();
        if inode.changed.get() == self.times[1] && !may_be_written {
            return Ok(());
        }
        for entry in entries_in_memory(inode).iter().filter(|entry| !self.entries.contains(entry)) {
            remove_tree(&self.name, &entry.0, DEEPEST_NEW_FOLDER)?;
        }
        if let Some(pages) = &inode.pages {
            let bytes = self.copy.as_ref().ok_or(EINVAL)?;
            pages.set_size(0);
            pages.set_size(bytes.len() as u64);
            for (index, part) in (0..).zip(bytes.chunks(PAGE_SIZE as usize)) {
                pages.page(index)?.write(0, part);
            }
        }
        inode.modified.set(self.times[0]);
        inode.changed.set(self.times[1]);
        let is_same =
            attributes(inode) == self.attributes && entries_in_memory(inode) == self.entries;
        if is_same { Ok(()) } else { Err(EINVAL) }
    }
}

fn attributes(inode: &Inode) -> [u32; 4] {
    [inode.mode.get(), inode.uid.get(), inode.gid.get(), inode.links.get()]
}

/// Without those of the host's directory that it may lie over.
fn entries_in_memory(inode: &Inode) -> Vec<(Vec<u8>, u64)> {
    let (mut entries, mut next) = (Vec::new(), 0);
    while inode.is(S_IFDIR)
        && let Ok(Some(DirEntry { position, name, number, .. })) = inode.ops.next_entry(next)
        && position < host_files::BELOW
    {
        entries.push((name, number));
        next = position + 1;
    }
    entries
}

fn remove_tree(parent: &Rc<Name>, text: &[u8], depth_left: u32) -> Result<(), Errno> {
    let place = path::resolve(User::ROOT, parent.clone(), text, false)?;
    let name = place.existing()?;
    for (child, _) in entries_in_memory(&name.inode) {
        remove_tree(&name, &child, depth_left.checked_sub(1).ok_or(ELOOP)?)?;
    }
    directory::remove(User::ROOT, &place, name.inode.is(S_IFDIR))
}
