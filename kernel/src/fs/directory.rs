//! The rules for making, moving and removing names, which are the same on every file system.

use abi::errno::*;
use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::events::{LINKS_CHANGED, announce};
use super::{DirEntry, Name, NewFile, User, path::Place};

/// Positions 0 and 1 are "." and "..", which no file system has to list.
const FIRST_POSITION: u64 = 2;

/// For getdents: the first entry at or after `position`.
pub fn next_entry(directory: &Rc<Name>, position: u64) -> Result<Option<DirEntry>, Errno> {
    let (name, text): (Rc<Name>, &[u8]) = match position {
        0 => (directory.clone(), b"."),
        1 => (directory.parent(), b".."),
        _ => {
            let entry = directory.inode.ops.next_entry(position - FIRST_POSITION)?;
            return Ok(
                entry.map(|entry| DirEntry { position: entry.position + FIRST_POSITION, ..entry })
            );
        }
    };
    Ok(Some(DirEntry { position, name: text.to_vec(), number: name.inode.number, mode: S_IFDIR }))
}

/// `mode` has the new file's type and permissions. `text` is for a symlink.
pub fn create(user: User, place: &Place, mut mode: u32, text: &[u8]) -> Result<Rc<Name>, Errno> {
    let (parent, is_directory) = (&place.parent.inode, mode & S_IFMT == S_IFDIR);
    check_can_add(user, place, is_directory)?;
    // A set-group-ID directory gives its group to what is made in it, and the bit to directories.
    let mut owner = user;
    if parent.mode.get() & S_ISGID != 0 {
        owner.gid = parent.gid.get();
        if is_directory {
            mode |= S_ISGID;
        } else if user.gid != owner.gid && !user.is_root() && mode & S_IXGRP != 0 {
            mode &= !S_ISGID;
        }
    }
    let inode = parent.ops.create(parent, &place.text, NewFile { mode, owner, text })?;
    parent.mark_modified();
    let name = place.parent.add_child(&place.text, inode);
    announce(&name, IN_CREATE);
    Ok(name)
}

pub fn link(user: User, old: &Name, new: &Place) -> Result<(), Errno> {
    let (parent, inode) = (&new.parent.inode, &old.inode);
    check_can_add(user, new, false)?;
    if inode.volume != parent.volume {
        return Err(EXDEV);
    }
    if inode.is(S_IFDIR) {
        return Err(EPERM);
    }
    inode.check_flags(FS_IMMUTABLE_FL | FS_APPEND_FL)?;
    if inode.links.get() == 0 {
        return Err(ENOENT);
    }
    parent.ops.link(parent, &new.text, inode)?;
    inode.mark_changed();
    parent.mark_modified();
    announce(old, LINKS_CHANGED);
    announce(&new.parent.add_child(&new.text, inode.clone()), IN_CREATE);
    Ok(())
}

/// The file itself lasts until nobody has it open or mapped.
pub fn remove(user: User, place: &Place, as_directory: bool) -> Result<(), Errno> {
    match &*place.text {
        b"" | b"." | b".." if !as_directory => return Err(EISDIR),
        b"" => return Err(EBUSY),
        b"." => return Err(EINVAL),
        b".." => return Err(ENOTEMPTY),
        _ => {}
    }
    let (parent, name) = (&place.parent.inode, place.existing()?);
    check_can_remove(user, &name, as_directory)?;
    check_empty(&name)?;
    parent.ops.unlink(parent, &place.text)?;
    name.remove();
    if !as_directory {
        announce(&name, LINKS_CHANGED);
    }
    // If only `place` and `name` hold it, the file ends here. Otherwise it ends when its last user lets go.
    if Rc::strong_count(&name) == 2 && name.is_last() {
        announce(&name, IN_DELETE_SELF);
    }
    announce(&name, IN_DELETE);
    name.inode.mark_changed();
    parent.mark_modified();
    Ok(())
}

pub fn rename(user: User, old: &Place, new: &Place, may_replace: bool) -> Result<(), Errno> {
    let (from, to) = (&old.parent.inode, &new.parent.inode);
    if from.volume != to.volume {
        return Err(EXDEV);
    }
    if old.is_dots() || new.is_dots() {
        return Err(if old.is_dots() || may_replace { EBUSY } else { EEXIST });
    }
    let name = old.existing()?;
    let is_directory = name.inode.is(S_IFDIR);
    match &new.found {
        Some(_) if !may_replace => return Err(EEXIST),
        _ if new.ends_in_slash && !is_directory => return Err(ENOTDIR),
        _ if new.parent.is_inside(&name) => return Err(EINVAL),
        Some(target) if Rc::ptr_eq(&target.inode, &name.inode) => return Ok(()),
        Some(target) if old.parent.is_inside(target) => return Err(ENOTEMPTY),
        Some(target) => check_can_remove(user, target, is_directory).and(check_empty(target))?,
        None => check_can_add(user, new, is_directory)?,
    }
    check_can_remove(user, &name, is_directory)?;
    // Its ".." has to be rewritten.
    if is_directory && !Rc::ptr_eq(from, to) {
        name.inode.check_access(user, W_OK)?;
    }

    from.ops.rename((from, &old.text), (to, &new.text))?;
    if let Some(target) = &new.found {
        target.remove();
        target.inode.mark_changed();
    }
    announce(&name, IN_MOVED_FROM);
    name.move_to(&new.parent, &new.text);
    announce(&name, IN_MOVED_TO);
    new.found.iter().for_each(|target| announce(target, LINKS_CHANGED));
    announce(&name, IN_MOVE_SELF);
    name.inode.mark_changed();
    from.mark_modified();
    to.mark_modified();
    Ok(())
}

pub fn exchange(user: User, one: &Place, other: &Place) -> Result<(), Errno> {
    let parents = (&one.parent.inode, &other.parent.inode);
    if parents.0.volume != parents.1.volume {
        return Err(EXDEV);
    }
    if one.is_dots() || other.is_dots() {
        return Err(EBUSY);
    }
    let (first, second) = (one.existing()?, other.existing()?);
    if other.parent.is_inside(&first) || one.parent.is_inside(&second) {
        return Err(EINVAL);
    }
    if Rc::ptr_eq(&first.inode, &second.inode) {
        return Ok(());
    }
    for name in [&first, &second] {
        check_can_remove(user, name, name.inode.is(S_IFDIR))?;
    }
    parents.0.ops.exchange((parents.0, &one.text), (parents.1, &other.text))?;
    for (name, place) in [(&first, other), (&second, one)] {
        announce(name, IN_MOVED_FROM);
        name.move_to(&place.parent, &place.text);
        announce(name, IN_MOVED_TO);
        announce(name, IN_MOVE_SELF);
        name.inode.mark_changed();
        place.parent.inode.mark_modified();
    }
    Ok(())
}

fn check_can_add(user: User, place: &Place, is_directory: bool) -> Result<(), Errno> {
    let parent = &place.parent.inode;
    if place.found.is_some() {
        return Err(EEXIST);
    }
    let is_gone = parent.links.get() == 0 || parent.volume.is_made_up;
    if is_gone || (place.ends_in_slash && !is_directory) {
        return Err(ENOENT);
    }
    parent.check_access(user, W_OK | X_OK)
}

fn check_can_remove(user: User, name: &Rc<Name>, as_directory: bool) -> Result<(), Errno> {
    let (parent, inode) = (&name.parent().inode, &name.inode);
    parent.check_access(user, W_OK | X_OK)?;
    parent.check_flags(FS_APPEND_FL)?;
    inode.check_flags(FS_IMMUTABLE_FL | FS_APPEND_FL)?;
    // In a sticky directory, such as /tmp, people may remove only what is theirs.
    if parent.mode.get() & S_ISVTX != 0 {
        inode.check_owner(user).or(parent.check_owner(user))?;
    }
    match (as_directory, inode.is(S_IFDIR)) {
        _ if parent.volume.is_made_up => Err(EPERM),
        _ if inode.volume.is_read_only => Err(EROFS),
        (false, true) => Err(EISDIR),
        (true, false) => Err(ENOTDIR),
        _ if inode.volume != parent.volume => Err(EBUSY), // something is mounted there
        _ => Ok(()),
    }
}

fn check_empty(name: &Name) -> Result<(), Errno> {
    let has_entries = name.inode.is(S_IFDIR) && name.inode.ops.next_entry(0)?.is_some();
    if has_entries { Err(ENOTEMPTY) } else { Ok(()) }
}
