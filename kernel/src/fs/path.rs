//! From a path to a file, one name at a time.

use abi::errno::*;
use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::*;

use super::{Link, Name, User};

const MAX_SYMLINKS: u32 = 40;

/// Where a path leads: a name in a directory, whether or not anything has that name yet.
pub struct Place {
    pub parent: Rc<Name>,
    pub text: Rc<[u8]>,
    pub found: Option<Rc<Name>>,
    pub ends_in_slash: bool,
}

impl Place {
    pub fn existing(&self) -> Result<Rc<Name>, Errno> {
        let found = self.found.clone().ok_or(ENOENT)?;
        if self.ends_in_slash && !found.inode.is(S_IFDIR) { Err(ENOTDIR) } else { Ok(found) }
    }

    /// The root, "." and ".." can't be removed or renamed.
    pub fn is_dots(&self) -> bool {
        matches!(&*self.text, b"" | b"." | b"..")
    }
}

/// A relative path starts from `start`. `follow` is about a symlink at the very end.
pub fn resolve(user: User, start: Rc<Name>, path: &[u8], follow: bool) -> Result<Place, Errno> {
    let mut parent = if path.starts_with(b"/") { super::root() } else { start };
    // A symlink's text replaces its name in the path. A loop, since the kernel's stack is small.
    let mut rewritten: Vec<u8>;
    let (mut rest, mut symlinks) = (path, 0);
    loop {
        let (text, after) = first_name(rest);
        let is_last = after.iter().all(|byte| *byte == b'/');
        let mut found = step(user, &parent, text)?;

        if let Some(link) = found.take_if(|name| name.inode.is(S_IFLNK) && (follow || !is_last)) {
            symlinks += 1;
            if symlinks > MAX_SYMLINKS {
                return Err(ELOOP);
            }
            match link.inode.ops.read_link()? {
                Link::To(name) => found = Some(name),
                Link::Text(target) => {
                    if target.starts_with(b"/") {
                        parent = super::root();
                    }
                    rewritten = [&target, after].concat();
                    rest = &rewritten;
                    continue;
                }
            }
        }
        if is_last {
            return Ok(Place {
                parent,
                text: found
                    .as_ref()
                    .and_then(|name| name.text_if(text))
                    .unwrap_or_else(|| text.into()),
                found,
                ends_in_slash: !after.is_empty(),
            });
        }
        (parent, rest) = (found.ok_or(ENOENT)?, after);
    }
}

/// In a path of nothing but slashes, it is empty.
fn first_name(path: &[u8]) -> (&[u8], &[u8]) {
    let Some(start) = path.iter().position(|byte| *byte != b'/') else { return (b"", b"") };
    let path = &path[start..];
    path.split_at(path.iter().position(|byte| *byte == b'/').unwrap_or(path.len()))
}

fn step(user: User, parent: &Rc<Name>, text: &[u8]) -> Result<Option<Rc<Name>>, Errno> {
    if !parent.inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    parent.inode.check_access(user, X_OK)?;
    if text.len() > NAME_MAX as usize { Err(ENAMETOOLONG) } else { parent.child(text) }
}
