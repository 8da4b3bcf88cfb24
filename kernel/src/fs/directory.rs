//! Directories: tables of names.

use abi::errno::*;
use alloc::{collections::BTreeMap, rc::Rc, vec::Vec};
use linux_raw_sys::general::*;

use super::{Content, Inode, path::Place};
use crate::arch::{heap, sync::Lock};
use crate::linux::proc;
use crate::process::{Credentials, current};

/// Positions 0 and 1 are "." and "..".
const FIRST_POSITION: u64 = 2;

/// Each name keeps its position for life, so a listing skips nothing while others are deleted.
#[derive(Default)]
pub struct Directory {
    by_name: BTreeMap<Rc<[u8]>, (u64, Rc<Inode>)>,
    by_position: BTreeMap<u64, Rc<[u8]>>,
    names_made: u64,
}

impl Directory {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// The first entry at or after `position`.
    pub fn next_from(&self, position: u64) -> Option<(u64, Vec<u8>, Rc<Inode>)> {
        let (position, name) = self.by_position.range(position..).next()?;
        Some((*position, name.to_vec(), self.by_name[name].1.clone()))
    }
}

pub fn lookup(parent: &Rc<Inode>, name: &[u8]) -> Option<Rc<Inode>> {
    match (name, &parent.content) {
        (b".", _) => Some(parent.clone()),
        (b"..", _) => parent.place.lock().0.upgrade(),
        (_, Content::Directory(directory)) => {
            directory.lock().by_name.get(name).map(|entry| entry.1.clone())
        }
        (_, Content::Proc(node)) => proc::lookup(parent, node, name),
        _ => None,
    }
}

/// For getdents: the first entry at or after `position`.
pub fn next_entry(parent: &Rc<Inode>, position: u64) -> Option<(u64, Vec<u8>, Rc<Inode>)> {
    match (position, &parent.content) {
        (0, _) => Some((0, b".".to_vec(), parent.clone())),
        (1, _) => Some((1, b"..".to_vec(), lookup(parent, b"..")?)),
        (_, Content::Directory(directory)) => directory.lock().next_from(position),
        (_, Content::Proc(node)) => {
            let (index, name) = proc::next_name(node, position - FIRST_POSITION)?;
            let inode = proc::lookup(parent, node, &name)?;
            Some((index + FIRST_POSITION, name, inode))
        }
        _ => None,
    }
}

/// Makes a new file. `mode` has its type and permissions, before the umask.
pub fn create(place: &Place, mode: u32, content: Content) -> Result<Rc<Inode>, Errno> {
    check_can_add(place, mode & S_IFMT == S_IFDIR)?;
    let umask = if mode & S_IFMT == S_IFLNK { 0 } else { current().process.umask.get() };
    let inode = Inode::owned_by(Credentials::of_caller(), mode & !umask, content);
    // A set-group-ID directory gives its group to what is made in it, and the bit to directories.
    if place.parent.mode.get() & S_ISGID != 0 {
        let keeps_bit =
            inode.gid.get() == place.parent.gid.get() || Credentials::of_caller().is_root();
        inode.gid.set(place.parent.gid.get());
        if inode.is(S_IFDIR) {
            inode.mode.set(inode.mode.get() | S_ISGID);
        } else if !keeps_bit && mode & S_IXGRP != 0 {
            inode.mode.set(inode.mode.get() & !S_ISGID);
        }
    }
    insert(&place.parent, &place.name, &inode);
    place.parent.mark_modified();
    Ok(inode)
}

pub fn check_can_add(place: &Place, is_directory: bool) -> Result<(), Errno> {
    if place.inode.is_some() {
        return Err(EEXIST);
    }
    let is_ordinary = matches!(place.parent.content, Content::Directory(_));
    if (place.ends_in_slash && !is_directory) || place.parent.links.get() == 0 || !is_ordinary {
        return Err(ENOENT);
    }
    place.parent.check_access(W_OK | X_OK)?;
    check_room_for_name(&place.name)
}

/// Enough for a new inode too, and for a symlink's text.
pub fn check_room_for_name(name: &[u8]) -> Result<(), Errno> {
    heap::check_room_for_file(size_of::<Inode>() + 2 * name.len() + PATH_MAX as usize)
        .map_err(|_| ENOSPC)
}

pub fn check_can_remove(parent: &Inode, inode: &Inode) -> Result<(), Errno> {
    parent.check_access(W_OK | X_OK)?;
    if matches!(inode.content, Content::Proc(_)) {
        return Err(EPERM);
    }
    // In a sticky directory, such as /tmp, people may remove only what is theirs.
    if parent.mode.get() & S_ISVTX != 0 {
        inode.check_owner().or(parent.check_owner())
    } else {
        Ok(())
    }
}

pub fn is_empty(inode: &Inode) -> bool {
    matches!(&inode.content, Content::Directory(directory) if directory.lock().len() == 0)
}

/// Adds a name that is not taken, with no checks.
pub fn insert(parent: &Rc<Inode>, name: &[u8], inode: &Rc<Inode>) {
    let mut directory = entries(parent).lock();
    let (position, shared_name) = (FIRST_POSITION + directory.names_made, Rc::<[u8]>::from(name));
    directory.names_made += 1;
    directory.by_position.insert(position, shared_name.clone());
    directory.by_name.insert(shared_name, (position, inode.clone()));

    // A directory links to itself by "." and to its parent by "..".
    let extra = inode.is(S_IFDIR) as u32;
    inode.links.set(inode.links.get() + 1 + extra);
    parent.links.set(parent.links.get() + extra);
    // A further link leaves the file known by the name that it has.
    let (old_parent, old_name) = inode.place.lock().clone();
    drop(directory);
    let old = old_parent.upgrade().and_then(|old_parent| lookup(&old_parent, &old_name));
    if !old.is_some_and(|old| Rc::ptr_eq(&old, inode)) {
        *inode.place.lock() = (Rc::downgrade(parent), name.to_vec());
    }
}

/// The file itself lasts until nobody has it open or mapped.
pub fn remove(parent: &Inode, name: &[u8]) {
    let mut directory = entries(parent).lock();
    let Some((position, inode)) = directory.by_name.remove(name) else { return };
    directory.by_position.remove(&position);

    let extra = inode.is(S_IFDIR) as u32;
    inode.links.set(inode.links.get() - 1 - extra);
    parent.links.set(parent.links.get() - extra);
    inode.mark_changed();
    parent.mark_modified();
}

fn entries(parent: &Inode) -> &Lock<Directory> {
    match &parent.content {
        Content::Directory(directory) => directory,
        _ => panic!("check_can_add and check_can_remove allow only ordinary directories"),
    }
}
