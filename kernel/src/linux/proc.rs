//! The shape of /proc. Its files are made when they are looked up, and written when they are read.

use abi::errno::{ENOENT, ENOMEM, ESRCH, Errno};
use alloc::{rc::Rc, string::ToString, vec::Vec};
use linux_raw_sys::general::*;

use super::proc_text::{self, PROCESS_FILES, SYSTEM_FILES};
use crate::fs::{Content, File, Inode, directory, path};
use crate::memory::UserBuffer;
use crate::process::{self, Pid, current};

pub struct Node {
    what: What,
    /// Keeps ".." alive.
    _parent: Option<Rc<Inode>>,
}

#[derive(Clone, Copy)]
enum What {
    Root,
    /// An index into `SYSTEM_FILES`.
    SystemFile(usize),
    SelfLink,
    Process(Pid),
    /// An index into `PROCESS_FILES`.
    ProcessFile(Pid, usize),
    Executable(Pid),
    Directory(Pid),
    Descriptors(Pid),
    Descriptor(Pid, i32),
}

const PROCESS_OTHERS: [&str; 3] = ["exe", "cwd", "fd"];

impl Node {
    /// The same for every look-up of one thing.
    pub fn number(&self) -> u64 {
        let (pid, item) = match self.what {
            What::Root => (0, 1),
            What::SelfLink => (0, 2),
            What::SystemFile(index) => (0, 3 + index),
            What::Process(pid) => (pid, 0),
            What::Executable(pid) => (pid, 1),
            What::Directory(pid) => (pid, 2),
            What::Descriptors(pid) => (pid, 3),
            What::ProcessFile(pid, index) => (pid, 4 + index),
            What::Descriptor(pid, fd) => (pid, 100 + fd as usize),
        };
        (pid as u64) << 16 | item as u64
    }
}

pub fn mount(root: &Rc<Inode>) {
    directory::insert(
        root,
        b"proc",
        &Inode::new(S_IFDIR | 0o555, Content::Proc(Node { what: What::Root, _parent: None })),
    );
}

pub fn lookup(parent: &Rc<Inode>, node: &Node, name: &[u8]) -> Option<Rc<Inode>> {
    let (directory, file, link) = (S_IFDIR | 0o555, S_IFREG | 0o444, S_IFLNK | 0o777);
    let name = str::from_utf8(name).ok()?;
    let number = name.parse::<i32>().ok().filter(|number| number.to_string() == name);
    let (mode, what) = match (node.what, name, number) {
        (What::Root, "self", _) => (link, What::SelfLink),
        (What::Root, _, Some(pid)) => (directory, What::Process(pid)),
        (What::Root, _, None) => {
            (file, What::SystemFile(SYSTEM_FILES.iter().position(|file| file.0 == name)?))
        }
        (What::Process(pid), "exe", _) => (link, What::Executable(pid)),
        (What::Process(pid), "cwd", _) => (link, What::Directory(pid)),
        (What::Process(pid), "fd", _) => (S_IFDIR | 0o500, What::Descriptors(pid)),
        (What::Process(pid), _, _) => {
            let index = PROCESS_FILES.iter().position(|file| file.0 == name)?;
            (S_IFREG | PROCESS_FILES[index].1, What::ProcessFile(pid, index))
        }
        (What::Descriptors(pid), _, Some(fd)) => {
            target(What::Descriptor(pid, fd))?;
            (link, What::Descriptor(pid, fd))
        }
        _ => return None,
    };

    let inode = Inode::new(mode, Content::Proc(Node { what, _parent: Some(parent.clone()) }));
    let (uid, gid) = match what {
        What::Process(pid) => {
            let owner = process::find(pid)?.credentials.get();
            (owner.user.effective, owner.group.effective)
        }
        _ => (parent.uid.get(), parent.gid.get()),
    };
    inode.uid.set(uid);
    inode.gid.set(gid);
    inode.links.set(1);
    *inode.place.lock() = (Rc::downgrade(parent), name.as_bytes().to_vec());
    Some(inode)
}

/// The first name in a directory at or after `index`.
pub fn next_name(node: &Node, index: u64) -> Option<(u64, Vec<u8>)> {
    let (fixed, numbered): (Vec<&str>, Vec<i32>) = match node.what {
        What::Root => (
            SYSTEM_FILES.iter().map(|file| file.0).chain(["self"]).collect(),
            process::all().iter().map(|process| process.pid).collect(),
        ),
        What::Process(_) => {
            (PROCESS_FILES.iter().map(|file| file.0).chain(PROCESS_OTHERS).collect(), Vec::new())
        }
        What::Descriptors(pid) => {
            let end = process::find(pid)?.files.lock().end();
            (
                Vec::new(),
                (0..end).filter(|fd| target(What::Descriptor(pid, *fd)).is_some()).collect(),
            )
        }
        _ => return None,
    };
    if let Some(name) = fixed.get(index as usize) {
        return Some((index, name.as_bytes().to_vec()));
    }
    let index_of = |number: i32| (fixed.len() + number as usize) as u64;
    let number = numbered.into_iter().find(|number| index_of(*number) >= index)?;
    Some((index_of(number), number.to_string().into_bytes()))
}

/// Some links here lead straight to a file, which may have no path: a pipe, or a deleted program.
pub fn link_target(link: &Inode) -> Option<Rc<Inode>> {
    match &link.content {
        Content::Proc(node) if link.check_owner().is_ok() => target(node.what),
        _ => None,
    }
}

fn target(what: What) -> Option<Rc<Inode>> {
    match what {
        What::Executable(pid) => process::find(pid)?.executable.lock().clone(),
        What::Directory(pid) => Some(process::find(pid)?.directory.lock().clone()),
        What::Descriptor(pid, fd) => Some(process::find(pid)?.files.lock().get(fd)?.inode.clone()),
        _ => None,
    }
}

pub fn text(node: &Node) -> Result<Vec<u8>, Errno> {
    let mut text = proc_text::Text::default();
    let written = match node.what {
        What::SelfLink => return Ok(current().process.pid.to_string().into_bytes()),
        What::SystemFile(index) => SYSTEM_FILES[index].1(&mut text),
        What::ProcessFile(pid, index) => {
            PROCESS_FILES[index].2(&mut text, &*process::find(pid).ok_or(ESRCH)?)
        }
        what => return path::of(&target(what).ok_or(ENOENT)?),
    };
    written.map(|()| text.0).map_err(|_| ENOMEM)
}

pub fn read(node: &Node, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
    let mut snapshot = file.snapshot.lock();
    if offset == 0 || snapshot.is_empty() {
        *snapshot = text(node)?;
    }
    buffer.put(snapshot.get(offset as usize..).unwrap_or_default())
}
