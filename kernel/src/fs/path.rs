//! From a path to a file, one name at a time, and back again.

use abi::errno::*;
use alloc::{format, rc::Rc, vec::Vec};
use linux_raw_sys::general::*;

use super::{Content, Inode, directory};
use crate::linux::proc;
use crate::process::current;

const MAX_SYMLINKS: u32 = 40;

/// Where a path leads: a name in a directory, whether or not anything has that name yet.
pub struct Place {
    pub parent: Rc<Inode>,
    pub name: Vec<u8>,
    pub inode: Option<Rc<Inode>>,
    pub ends_in_slash: bool,
}

impl Place {
    pub fn existing(&self) -> Result<Rc<Inode>, Errno> {
        let inode = self.inode.clone().ok_or(ENOENT)?;
        if self.ends_in_slash && !inode.is(S_IFDIR) { Err(ENOTDIR) } else { Ok(inode) }
    }

    /// "." and ".." can't be removed or renamed.
    pub fn is_dots(&self) -> bool {
        matches!(self.name.as_slice(), b"." | b"..")
    }
}

/// `start` is a directory's descriptor or AT_FDCWD. `follow` is about a symlink at the very end.
pub fn find(start: i32, path: &[u8], follow: bool) -> Result<Rc<Inode>, Errno> {
    resolve(start, path, follow || path.ends_with(b"/"))?.existing()
}

/// For the calls that take AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW.
pub fn find_with_flags(start: i32, path: &[u8], flags: u32) -> Result<Rc<Inode>, Errno> {
    if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 {
        return Err(EINVAL);
    }
    if path.is_empty() && flags & AT_EMPTY_PATH != 0 {
        return starting_point(start);
    }
    find(start, path, flags & AT_SYMLINK_NOFOLLOW == 0)
}

fn starting_point(start: i32) -> Result<Rc<Inode>, Errno> {
    let process = &current().process;
    if start == AT_FDCWD {
        return Ok(process.directory.lock().clone());
    }
    Ok(super::file_even_path(start)?.inode.clone())
}

pub fn resolve(start: i32, path: &[u8], follow: bool) -> Result<Place, Errno> {
    let mut parent = match path.first() {
        None => return Err(ENOENT),
        Some(b'/') => super::root(),
        Some(_) => starting_point(start)?,
    };
    // A symlink's text replaces its name in the path. A loop, since the kernel's stack is small.
    let mut rewritten: Vec<u8>;
    let (mut rest, mut symlinks) = (path, 0);
    loop {
        let (name, after) = first_name(rest);
        let is_last = after.iter().all(|byte| *byte == b'/');
        let mut inode = step(&parent, name)?;

        if let Some(link) = inode.clone().filter(|inode| inode.is(S_IFLNK) && (follow || !is_last))
        {
            symlinks += 1;
            if symlinks > MAX_SYMLINKS {
                return Err(ELOOP);
            }
            inode = proc::link_target(&link);
            if inode.is_none() {
                rewritten = [&link_text(&link)?, after].concat();
                rest = &rewritten;
                if rest.starts_with(b"/") {
                    parent = super::root();
                }
                continue;
            }
        }
        if is_last {
            return Ok(Place {
                parent,
                name: name.to_vec(),
                inode,
                ends_in_slash: !after.is_empty(),
            });
        }
        (parent, rest) = (inode.ok_or(ENOENT)?, after);
    }
}

/// A path of nothing but slashes is the root's ".".
fn first_name(path: &[u8]) -> (&[u8], &[u8]) {
    let Some(start) = path.iter().position(|byte| *byte != b'/') else { return (b".", b"") };
    let path = &path[start..];
    path.split_at(path.iter().position(|byte| *byte == b'/').unwrap_or(path.len()))
}

fn step(parent: &Rc<Inode>, name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
    if !parent.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    parent.check_access(X_OK)?;
    if name.len() > NAME_MAX as usize {
        Err(ENAMETOOLONG)
    } else {
        Ok(directory::lookup(parent, name))
    }
}

pub fn link_text(link: &Inode) -> Result<Vec<u8>, Errno> {
    match &link.content {
        Content::Symlink(text) => Ok(text.clone()),
        Content::Proc(node) if link.is(S_IFLNK) => proc::text(node),
        _ => Err(EINVAL),
    }
}

/// The path of a file, or for one that never had any, a label.
pub fn of(inode: &Rc<Inode>) -> Result<Vec<u8>, Errno> {
    let (parent, name) = inode.place.lock().clone();
    if parent.strong_count() == 0 {
        return Ok(if name.is_empty() {
            format!("pipe:[{}]", inode.number).into_bytes()
        } else {
            name
        });
    }

    let mut path = Vec::new();
    let mut step = inode.clone();
    while !Rc::ptr_eq(&step, &super::root()) {
        let (parent, name) = step.place.lock().clone();
        path = [b"/", name.as_slice(), &path].concat();
        if path.len() >= PATH_MAX as usize {
            return Err(ENAMETOOLONG);
        }
        step = parent.upgrade().ok_or(ENOENT)?;
    }
    if path.is_empty() {
        path.push(b'/');
    }
    if inode.links.get() == 0 {
        path.extend(b" (deleted)");
    }
    Ok(path)
}
