//! The shape of /proc. Its files are made when they are looked up, and written when they are read.

mod process;
mod system;
mod text;

use abi::errno::*;
use alloc::rc::{Rc, Weak};
use alloc::string::{String, ToString};
use alloc::{boxed::Box, format, vec, vec::Vec};
use arch::sync::Lock;
use linux_raw_sys::general::*;

use crate::fs::{self, DirEntry, File, FileOps, Inode, InodeOps, Link, NewFile, User, Volume};
use crate::memory::{self, AddressSpace, UserBuffer};
use crate::process::{
    Pid, Process, Thread, caller, current, find_by_any_id, find_thread, first_from,
};
use {process::Subject, text::Text};

static VOLUME: Volume = Volume { is_made_up: true, ..Volume::new(2, PROC_SUPER_MAGIC) };

/// An id is a process's or a thread's.
#[derive(Clone, Copy)]
enum Node {
    Root,
    /// An index into `system::FILES`.
    System(usize),
    SelfLink,
    ThreadLink,
    Process(Pid),
    /// An index into `process::FILES`.
    ProcessFile(Pid, usize),
    Executable(Pid),
    Directory(Pid),
    Memory(Pid),
    Threads(Pid),
    Descriptors(Pid),
    Descriptor(Pid, i32),
}

pub fn mount() {
    let (root, new) = (fs::root(), NewFile { mode: S_IFDIR | 0o555, owner: User::ROOT, text: &[] });
    root.inode.ops.create(&root.inode, b"proc", new).expect("too little memory to boot");
    root.mount(b"proc", Node::Root.inode().expect("it is about no process"));
}

impl Node {
    /// The id that it is about, or 0; its number among that one's; and its mode.
    fn facts(self) -> (Pid, usize, u32) {
        let (directory, link) = (S_IFDIR | 0o555, S_IFLNK | 0o777);
        match self {
            Node::Root => (0, 1, directory),
            Node::SelfLink => (0, 2, link),
            Node::ThreadLink => (0, 3, link),
            Node::System(index) => {
                (0, 4 + index, system::FILES[index].1.map_or(directory, |_| S_IFREG | 0o444))
            }
            Node::Process(id) => (id, 0, directory),
            Node::Executable(id) => (id, 1, link),
            Node::Directory(id) => (id, 2, link),
            Node::Memory(id) => (id, 3, S_IFREG | 0o600),
            Node::Threads(id) => (id, 4, directory),
            Node::Descriptors(id) => (id, 5, S_IFDIR | 0o500),
            Node::ProcessFile(id, index) => (id, 6 + index, S_IFREG | process::FILES[index].1),
            Node::Descriptor(id, fd) => (id, 100 + fd as usize, link),
        }
    }

    /// None if its process has gone.
    fn inode(self) -> Option<Rc<Inode>> {
        let (id, item, mode) = self.facts();
        let owner =
            if id == 0 { User::ROOT } else { find_by_any_id(id)?.credentials.get().effective() };
        let number = (id as u64) << 16 | item as u64;
        let inode = Inode { number, ..Inode::new(&VOLUME, mode, owner, Box::new(self)) };
        inode.links.set(1);
        Some(Rc::new(inode))
    }

    /// The entries of a directory that are not numbers.
    fn named(self) -> Vec<(&'static str, Node)> {
        let below = |folder: &str| -> Vec<(&'static str, Node)> {
            let paths =
                system::FILES.iter().map(|(path, _)| path.rsplit_once('/').unwrap_or(("", path)));
            let inside = paths.enumerate().filter(|(_, (parent, _))| *parent == folder);
            inside.map(|(index, (_, name))| (name, Node::System(index))).collect()
        };
        match self {
            Node::Root => {
                [below(""), [("self", Node::SelfLink), ("thread-self", Node::ThreadLink)].into()]
                    .concat()
            }
            Node::System(index) => below(system::FILES[index].0),
            Node::Process(id) => (0..)
                .zip(process::FILES)
                .map(|(index, file)| (file.0, Node::ProcessFile(id, index)))
                .chain([
                    ("exe", Node::Executable(id)),
                    ("cwd", Node::Directory(id)),
                    ("mem", Node::Memory(id)),
                ])
                .chain([("task", Node::Threads(id)), ("fd", Node::Descriptors(id))])
                .collect(),
            _ => Vec::new(),
        }
    }

    fn numbered(self, number: i32) -> Option<Node> {
        match self {
            Node::Root if number > 0 => Some(Node::Process(number)),
            Node::Threads(id) => (find_by_any_id(number)?.pid == find_by_any_id(id)?.pid)
                .then_some(Node::Process(number)),
            Node::Descriptors(id) => {
                find_by_any_id(id)?.files.lock().get(number).map(|_| Node::Descriptor(id, number))
            }
            _ => None,
        }
    }

    fn next_number(self, from: i32) -> Option<i32> {
        let process = find_by_any_id(self.facts().0);
        match self {
            Node::Root => Some(first_from(from)?.pid),
            Node::Threads(_) => {
                process?.threads.lock().iter().map(|it| it.tid()).filter(|tid| *tid >= from).min()
            }
            Node::Descriptors(_) => {
                let files = process?.files.clone();
                let end = files.lock().end();
                (from..end).find(|fd| files.lock().get(*fd).is_some())
            }
            _ => None,
        }
    }

    fn child(self, name: &str) -> Option<Node> {
        match name.parse::<i32>() {
            Ok(number @ 0..) if number.to_string() == name => self.numbered(number),
            _ => self.named().into_iter().find(|(known, _)| *known == name).map(|(_, node)| node),
        }
    }

    /// The first name in a directory at or after `position`. Those that are numbers come last.
    fn next_name(self, position: u64) -> Option<(u64, String)> {
        let named = self.named();
        if let Some((name, _)) = named.get(position as usize) {
            return Some((position, name.to_string()));
        }
        let number = self.next_number(i32::try_from(position - named.len() as u64).ok()?)?;
        Some((named.len() as u64 + number as u64, number.to_string()))
    }

    fn text(self) -> Result<Vec<u8>, Errno> {
        let mut text = Text::default();
        let written = match self {
            Node::System(index) => system::FILES[index].1.ok_or(EISDIR)?(&mut text),
            Node::ProcessFile(id, index) => {
                let subject = Subject {
                    id,
                    process: find_by_any_id(id).ok_or(ESRCH)?,
                    thread: find_thread(id),
                };
                process::FILES[index].2(&mut text, &subject)
            }
            _ => return Err(EISDIR),
        };
        written.map(|()| text.0).map_err(|_| ENOMEM)
    }
}

/// These lead into what a process has open, so they are for those who could trace it.
fn own_process(id: Pid) -> Result<Rc<Process>, Errno> {
    let process = find_by_any_id(id).ok_or(ENOENT)?;
    let is_own =
        process.pid == current().process.pid || caller::credentials().may_inspect(&process);
    if is_own { Ok(process) } else { Err(EACCES) }
}

impl InodeOps for Node {
    /// The settings in /proc/sys are fixed. Linux treats its own read-only ones so.
    fn denies(&self) -> u32 {
        match self {
            Node::System(index) if system::FILES[*index].0.split('/').next() == Some("sys") => W_OK,
            _ => 0,
        }
    }

    fn open(&self, _: u32) -> Result<Box<dyn FileOps>, Errno> {
        Ok(match *self {
            Node::Memory(id) => Box::new(OpenMemory(
                own_process(id)?.space.lock().as_ref().map(Rc::downgrade).ok_or(ESRCH)?,
            )),
            node => Box::new(OpenNode { node, snapshot: Lock::default() }),
        })
    }

    fn read_link(&self) -> Result<Link, Errno> {
        let (pid, tid) = (current().process.pid, current().tid());
        let name = match *self {
            Node::SelfLink => return Ok(Link::Text(pid.to_string().into_bytes())),
            Node::ThreadLink => return Ok(Link::Text(format!("{pid}/sched/{tid}").into_bytes())),
            Node::Executable(id) => {
                own_process(id)?.executable.lock().as_ref().map(|it| it.name.clone())
            }
            Node::Directory(id) => Some(own_process(id)?)
                .filter(|it| !it.is_zombie())
                .map(|it| it.directory.lock().clone()),
            Node::Descriptor(id, fd) => {
                own_process(id)?.files.lock().get(fd).map(|it| it.name.clone())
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

/// A process's memory as a file, in which an offset is an address. It is empty after exit or execve.
struct OpenMemory(Weak<Lock<AddressSpace>>);

impl FileOps for OpenMemory {
    fn read(&self, _: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        while let Some(memory) = self.0.upgrade().filter(|_| buffer.remaining() > 0) {
            let bytes =
                memory::peek(&memory, offset + buffer.done() as u64, buffer.remaining().min(4096));
            if bytes.is_empty() {
                return Err(EIO);
            }
            buffer.copy_out(&bytes)?;
        }
        Ok(())
    }

    fn write(&self, _: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        while let Some(memory) = self.0.upgrade().filter(|_| buffer.remaining() > 0) {
            let (before, mut bytes) = (buffer.done(), vec![0; buffer.remaining().min(4096)]);
            buffer.copy_in(&mut bytes).inspect_err(|_| buffer.end_at(before))?;
            let count = memory::poke(&memory, offset + before as u64, &bytes);
            if count < bytes.len() {
                buffer.end_at(before + count);
                return Err(EIO);
            }
        }
        Ok(())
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
        buffer.copy_out(text.get(offset as usize..).unwrap_or_default())
    }

    /// Only a thread's name can be written, and only from its own process.
    fn write(&self, _: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let Node::ProcessFile(id, index) = self.node else { return Err(EIO) };
        let is_own_name = |thread: &Rc<Thread>| {
            process::FILES[index].0 == "comm" && thread.process.pid == current().process.pid
        };
        let (thread, mut name, count) =
            (find_thread(id).filter(is_own_name).ok_or(EINVAL)?, [0; 15], buffer.remaining());
        buffer.copy_in(&mut name)?;
        thread.rename(&name);
        buffer.end_at(count);
        Ok(())
    }
}
