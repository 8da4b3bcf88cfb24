//! The names that are in use, as a tree. An inode may have many names or none, so it is the name that
//! knows its parent, and that an open file remembers. Linux calls one a dentry.
//!
//! A name lasts while anything holds it: a file, a process, a name below it, or the list of recent ones.

use abi::errno::{ENAMETOOLONG, Errno};
use alloc::collections::{BTreeMap, btree_map::Entry};
use alloc::rc::{Rc, Weak};
use alloc::{format, vec::Vec};
use arch::heap;
use arch::sync::{Global, Lock};
use core::{cell::Cell, ptr};
use linux_raw_sys::general::{IN_DELETE_SELF, PATH_MAX};

use super::{Inode, events::announce};
use crate::memory::{FileName, MappedFile};

const RECENT_COUNT: usize = 256;
const NEVER_LINKED: &str = "never linked";

static ROOT: Lock<Option<Rc<Name>>> = Lock::new(None);
static MOUNTS: Lock<Vec<Rc<Name>>> = Lock::new(Vec::new());
/// So that the next look-up need not ask the file system. Each new name takes the oldest's place.
static RECENT: Lock<[Option<Rc<Name>>; RECENT_COUNT]> = Lock::new([const { None }; _]);
static NEXT_RECENT: Global<usize> = Global::new(0);

type Text = Rc<[u8]>;

pub struct Name {
    pub inode: Rc<Inode>,
    /// The directory that it is in, and its text there. None for the root, and for a pipe.
    place: Lock<Option<(Rc<Name>, Text)>>,
    children: Lock<BTreeMap<Text, Weak<Name>>>,
    is_removed: Cell<bool>,
    /// What stands for its path, if it has no place. After a colon comes the inode's number.
    label: &'static str,
    /// Its index in `RECENT`.
    recent: usize,
}

pub fn root() -> Rc<Name> {
    ROOT.lock().clone().expect("made at boot")
}

pub(super) fn set_root(inode: Rc<Inode>) {
    *ROOT.lock() = Some(Name::nowhere(inode, "/"));
}

impl Name {
    /// For a file that is in no directory.
    pub fn nowhere(inode: Rc<Inode>, label: &'static str) -> Rc<Name> {
        let (place, children, is_removed) = (Lock::new(None), Lock::default(), Cell::new(false));
        Rc::new(Name { inode, place, children, is_removed, label, recent: NEXT_RECENT.get() })
    }

    /// For a file that seems to have been in the root, and removed.
    pub fn removed(inode: Rc<Inode>, text: &[u8]) -> Rc<Name> {
        let name = Name::nowhere(inode, NEVER_LINKED);
        *name.place.lock() = Some((root(), text.into()));
        name.mark_removed();
        name
    }

    /// The directory that it is in, or was in when it was removed, and its text there.
    pub fn place(&self) -> Option<(Rc<Name>, Rc<[u8]>)> {
        self.place.lock().clone().filter(|_| self.label != NEVER_LINKED)
    }

    /// Its own copy of `text`, which saves making another, if that is what it is called.
    pub(super) fn text_if(&self, text: &[u8]) -> Option<Text> {
        self.place.lock().as_ref().map(|(_, own)| own).filter(|own| ***own == *text).cloned()
    }

    pub fn is_removed(&self) -> bool {
        self.is_removed.get()
    }

    /// The root is its own parent.
    pub fn parent(self: &Rc<Name>) -> Rc<Name> {
        self.place.lock().as_ref().map_or(self, |(parent, _)| parent).clone()
    }

    pub fn child(self: &Rc<Name>, text: &[u8]) -> Result<Option<Rc<Name>>, Errno> {
        match text {
            b"" | b"." => Ok(Some(self.clone())),
            b".." => Ok(Some(self.parent())),
            _ if let Some(known) = self.known_child(text) => Ok(Some(known)),
            _ => self.ask_file_system(text),
        }
    }

    #[cold]
    fn ask_file_system(self: &Rc<Name>, text: &[u8]) -> Result<Option<Rc<Name>>, Errno> {
        let Some(inode) = self.inode.ops.lookup(text)? else { return Ok(None) };
        heap::check_room(size_of::<Name>() + text.len())?;
        // The look-up may have slept, while another thread made the same one.
        Ok(Some(self.known_child(text).unwrap_or_else(|| self.add_child(text, inode))))
    }

    #[inline(always)]
    fn known_child(&self, text: &[u8]) -> Option<Rc<Name>> {
        self.children.lock().get(text)?.upgrade()
    }

    pub(super) fn add_child(self: &Rc<Name>, text: &[u8], inode: Rc<Inode>) -> Rc<Name> {
        let child = Name::nowhere(inode, "");
        child.attach(self, text);
        if !self.inode.volume.is_made_up {
            NEXT_RECENT.set((child.recent + 1) % RECENT_COUNT);
            let oldest = RECENT.lock()[child.recent].replace(child.clone());
            drop(oldest);
        }
        child
    }

    /// From now on, `text` in this directory leads to the root of another file system.
    pub fn mount(self: &Rc<Name>, text: &[u8], inode: Rc<Inode>) {
        if let Some(covered) = self.known_child(text) {
            covered.remove();
        }
        MOUNTS.lock().push(self.add_child(text, inode));
    }

    pub(super) fn move_to(self: &Rc<Name>, parent: &Rc<Name>, text: &[u8]) {
        self.detach();
        self.attach(parent, text);
    }

    /// Whoever holds it can still use the file, and can still go up from it.
    pub(super) fn remove(self: &Rc<Name>) {
        self.detach();
        self.mark_removed();
        RECENT.lock()[self.recent].take_if(|recent| Rc::ptr_eq(recent, self));
    }

    fn mark_removed(&self) {
        if !self.is_removed.replace(true) {
            self.inode.removed_names.update(|count| count + 1);
        }
    }

    /// Does the file end when this name is let go?
    pub(super) fn is_last(&self) -> bool {
        self.is_removed.get() && (self.inode.links.get(), self.inode.removed_names.get()) == (0, 1)
    }

    fn attach(self: &Rc<Name>, parent: &Rc<Name>, text: &[u8]) {
        let text: Text = text.into();
        if !parent.inode.volume.is_made_up {
            parent.children.lock().insert(text.clone(), Rc::downgrade(self));
        }
        *self.place.lock() = Some((parent.clone(), text));
    }

    fn detach(&self) {
        if let Some((parent, text)) = self.place.lock().as_ref().filter(|_| !self.is_removed.get())
        {
            // In an exchange, another may have taken its place already.
            let mut children = parent.children.lock();
            if let Entry::Occupied(child) = children.entry(text.clone())
                && (ptr::eq(child.get().as_ptr(), self) || child.get().strong_count() == 0)
            {
                child.remove();
            }
        }
    }

    /// Is this `ancestor`, or anywhere below it?
    pub fn is_inside(self: &Rc<Name>, ancestor: &Rc<Name>) -> bool {
        let mut step = self.clone();
        while !Rc::ptr_eq(&step, ancestor) && step.place.lock().is_some() {
            step = step.parent();
        }
        Rc::ptr_eq(&step, ancestor)
    }

    /// Its path from the root, or for one that never had any, a label.
    pub fn full_path(&self) -> Result<Vec<u8>, Errno> {
        let (mut path, mut place) = (Vec::new(), self.place.lock().clone());
        while let Some((parent, text)) = place {
            path.extend(text.iter().rev().chain(b"/"));
            if path.len() >= PATH_MAX as usize {
                return Err(ENAMETOOLONG);
            }
            place = parent.place.lock().clone();
        }
        path.reverse(); // it was built from its end
        if path.is_empty() && self.label.ends_with(':') {
            path = format!("{}[{}]", self.label, self.inode.number).into_bytes();
        } else if path.is_empty() {
            path = self.label.into();
        } else if self.is_removed.get() {
            path.extend(b" (deleted)");
        }
        Ok(path)
    }

    pub fn for_mapping(self: &Rc<Name>) -> Option<MappedFile> {
        Some(MappedFile { pages: self.inode.pages.clone()?, name: self.clone() })
    }
}

impl FileName for Name {
    fn path(&self) -> Vec<u8> {
        self.full_path().unwrap_or_default()
    }

    fn inode_number(&self) -> u64 {
        self.inode.number
    }
}

impl Drop for Name {
    /// Its parent may go too, and so on up. A loop, since the kernel's stack is small.
    fn drop(&mut self) {
        if self.is_last() {
            announce(self, IN_DELETE_SELF);
        }
        self.inode.removed_names.update(|count| count - self.is_removed.get() as u32);
        self.detach();
        let mut place = self.place.lock().take();
        while let Some(parent) = place.and_then(|(parent, _)| Rc::into_inner(parent)) {
            parent.detach();
            place = parent.place.lock().take();
        }
    }
}
