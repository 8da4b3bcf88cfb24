//! The shape of /proc. Its files are made when they are looked up, and written when they are read.

use abi::errno::*;
use alloc::{boxed::Box, rc::Rc, string::String, string::ToString, vec::Vec};
use arch::sync::Lock;
use linux_raw_sys::general::*;

use super::proc_text::{PROCESS_FILES, SYSTEM_FILES, Text};
use crate::fs::{self, DirEntry, File, FileOps, Inode, InodeOps, Link, NewFile, User, Volume};
use crate::memory::UserBuffer;
use crate::process::{self, Pid, Process, caller, current};

static VOLUME: Volume = Volume { number: 2, magic: PROC_SUPER_MAGIC, is_made_up: true };

#[derive(Clone, Copy)]
enum Node {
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

pub fn mount() {
    let (root, new) = (fs::root(), NewFile { mode: S_IFDIR | 0o555, owner: User::ROOT, text: &[] });
    root.inode.ops.create(&root.inode, b"proc", new).expect("too little memory to boot");
    root.mount(b"proc", Node::Root.inode().expect("it is about no process"));
}

impl Node {
    /// The process that it is about, or 0; its number among that process's; and its mode.
    fn facts(self) -> (Pid, usize, u32) {
        let (directory, link) = (S_IFDIR | 0o555, S_IFLNK | 0o777);
        match self {
            Node::Root => (0, 1, directory),
            Node::SelfLink => (0, 2, link),
            Node::SystemFile(index) => (0, 3 + index, S_IFREG | 0o444),
            Node::Process(pid) => (pid, 0, directory),
            Node::Executable(pid) => (pid, 1, link),
            Node::Directory(pid) => (pid, 2, link),
            Node::Descriptors(pid) => (pid, 3, S_IFDIR | 0o500),
            Node::ProcessFile(pid, index) => (pid, 4 + index, S_IFREG | PROCESS_FILES[index].1),
            Node::Descriptor(pid, fd) => (pid, 100 + fd as usize, link),
        }
    }

    /// None if its process has gone.
    fn inode(self) -> Option<Rc<Inode>> {
        let (pid, item, mode) = self.facts();
        let owner =
            if pid == 0 { User::ROOT } else { process::find(pid)?.credentials.get().effective() };
        let number = (pid as u64) << 16 | item as u64;
        let inode = Inode { number, ..Inode::new(&VOLUME, mode, owner, Box::new(self)) };
        inode.links.set(1);
        Some(Rc::new(inode))
    }

    fn child(self, name: &str) -> Option<Node> {
        let number =
            name.parse::<i32>().ok().filter(|number| *number >= 0 && number.to_string() == name);
        Some(match (self, name, number) {
            (Node::Root, "self", _) => Node::SelfLink,
            (Node::Root, _, Some(pid @ 1..)) => Node::Process(pid),
            (Node::Root, _, _) => {
                Node::SystemFile(SYSTEM_FILES.iter().position(|file| file.0 == name)?)
            }
            (Node::Process(pid), "exe", _) => Node::Executable(pid),
            (Node::Process(pid), "cwd", _) => Node::Directory(pid),
            (Node::Process(pid), "fd", _) => Node::Descriptors(pid),
            (Node::Process(pid), _, _) => {
                Node::ProcessFile(pid, PROCESS_FILES.iter().position(|file| file.0 == name)?)
            }
            (Node::Descriptors(pid), _, Some(fd)) => {
                process::find(pid)?.files.lock().get(fd)?;
                Node::Descriptor(pid, fd)
            }
            _ => return None,
        })
    }

    /// The first name in a directory at or after `position`. Those that are numbers come last.
    fn next_name(self, position: u64) -> Option<(u64, String)> {
        let fixed: Vec<&str> = match self {
            Node::Root => SYSTEM_FILES.iter().map(|file| file.0).chain(["self"]).collect(),
            Node::Process(_) => {
                PROCESS_FILES.iter().map(|file| file.0).chain(PROCESS_OTHERS).collect()
            }
            _ => Vec::new(),
        };
        if let Some(name) = fixed.get(position as usize) {
            return Some((position, name.to_string()));
        }
        let from = i32::try_from(position - fixed.len() as u64).ok()?;
        let number = match self {
            Node::Root => process::first_from(from)?.pid,
            Node::Descriptors(pid) => {
                let process = process::find(pid)?;
                let files = process.files.lock();
                (from..files.end()).find(|fd| files.get(*fd).is_some())?
            }
            _ => return None,
        };
        Some((fixed.len() as u64 + number as u64, number.to_string()))
    }

    fn text(self) -> Result<Vec<u8>, Errno> {
        let mut text = Text::default();
        let written = match self {
            Node::SystemFile(index) => SYSTEM_FILES[index].1(&mut text),
            Node::ProcessFile(pid, index) => {
                PROCESS_FILES[index].2(&mut text, &*process::find(pid).ok_or(ESRCH)?)
            }
            _ => return Err(EISDIR),
        };
        written.map(|()| text.0).map_err(|_| ENOMEM)
    }
}

/// A link leads into what a process has open, so only its owner may follow it.
fn own_process(pid: Pid) -> Result<Rc<Process>, Errno> {
    let (process, user) = (process::find(pid).ok_or(ENOENT)?, caller::user());
    let is_own = user.is_root() || user.uid == process.credentials.get().user.effective;
    if is_own { Ok(process) } else { Err(EACCES) }
}

impl InodeOps for Node {
    fn open(&self, _: u32) -> Result<Box<dyn FileOps>, Errno> {
        Ok(Box::new(OpenNode { node: *self, snapshot: Lock::default() }))
    }

    fn read_link(&self) -> Result<Link, Errno> {
        let name = match *self {
            Node::SelfLink => {
                return Ok(Link::Text(current().process.pid.to_string().into_bytes()));
            }
            Node::Executable(pid) => {
                own_process(pid)?.executable.lock().as_ref().map(|it| it.name.clone())
            }
            Node::Directory(pid) => Some(own_process(pid)?.directory.lock().clone()),
            Node::Descriptor(pid, fd) => {
                own_process(pid)?.files.lock().get(fd).map(|it| it.name.clone())
            }
            _ => return Err(EINVAL),
        };
        name.map(Link::To).ok_or(ENOENT)
    }

    fn lookup(&self, name: &[u8]) -> Result<Option<Rc<Inode>>, Errno> {
        Ok(str::from_utf8(name).ok().and_then(|name| self.child(name)?.inode()))
    }

    fn next_entry(&self, position: u64) -> Result<Option<DirEntry>, Errno> {
        Ok(self.next_name(position).and_then(|(position, name)| {
            let inode = self.child(&name)?.inode()?;
            let (number, mode) = (inode.number, inode.mode.get());
            Some(DirEntry { position, name: name.into_bytes(), number, mode })
        }))
    }
}

struct OpenNode {
    node: Node,
    /// Its text as it was when reading began.
    snapshot: Lock<Rc<Vec<u8>>>,
}

impl FileOps for OpenNode {
    fn read(&self, _: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let mut text = self.snapshot.lock().clone();
        if offset == 0 || text.is_empty() {
            text = Rc::new(self.node.text()?);
            *self.snapshot.lock() = text.clone();
        }
        buffer.put(text.get(offset as usize..).unwrap_or_default())
    }
}
