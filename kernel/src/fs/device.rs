//! What is in /dev. A device's inode is only a way to open it.

use abi::errno::{ENOSPC, Errno};
use alloc::{boxed::Box, rc::Rc};
use arch::Disk;
use linux_raw_sys::general::*;

use super::{File, FileOps, Inode, InodeOps, Name, NewFile, User, disk, ramfs, random};
use crate::memory::UserBuffer;

pub const ZERO: (u32, u32) = (1, 5);

pub type Open = fn() -> Result<Box<dyn FileOps>, Errno>;

struct Node(Open);

impl InodeOps for Node {
    fn open(&self, _: u32) -> Result<Box<dyn FileOps>, Errno> {
        self.0()
    }
}

pub fn init(random_seed: [u8; 32], disk: Option<Disk>) {
    let make = |parent: &Inode, name: &str, mode: u32, text: &str| {
        let new = NewFile { mode, owner: User::ROOT, text: text.as_bytes() };
        parent.ops.create(parent, name.as_bytes(), new).expect("too little memory to boot")
    };
    let dev = make(&super::root().inode, "dev", S_IFDIR | 0o755, "");
    add("null", S_IFCHR, (1, 3), || Ok(Box::new(Null)));
    add("zero", S_IFCHR, ZERO, || Ok(Box::new(Zero)));
    add("full", S_IFCHR, (1, 7), || Ok(Box::new(Full)));
    add("random", S_IFCHR, (1, 8), || Ok(Box::new(Random)));
    add("urandom", S_IFCHR, (1, 9), || Ok(Box::new(Random)));
    random::init(random_seed);
    if let Some(disk) = disk {
        disk::init(disk);
        add("vda", S_IFBLK, (254, 0), disk::open);
    }
    make(&dev, "shm", S_IFDIR | 0o1777, "");
    make(&dev, "fd", S_IFLNK | 0o777, "/proc/self/fd");
    make(&dev, "stdin", S_IFLNK | 0o777, "/proc/self/fd/0");
    make(&dev, "stdout", S_IFLNK | 0o777, "/proc/self/fd/1");
    make(&dev, "stderr", S_IFLNK | 0o777, "/proc/self/fd/2");
}

/// `device` has Linux's major and minor numbers.
pub fn add(name: &str, kind: u32, device: (u32, u32), open: Open) -> Rc<Name> {
    let dev = super::root().child(b"dev").ok().flatten().expect("made at boot");
    let inode = Inode::new(&ramfs::VOLUME, kind | 0o666, User::ROOT, Box::new(Node(open)));
    let inode = Rc::new(Inode { device, ..inode });
    dev.inode.ops.link(&dev.inode, name.as_bytes(), &inode).expect("too little memory to boot");
    dev.add_child(name.as_bytes(), inode)
}

struct Null;

impl FileOps for Null {
    /// It never touches the buffer, so a pointer to nothing is no error here.
    fn read(&self, _: &File, _: u64, _: &mut UserBuffer) -> Result<(), Errno> {
        Ok(())
    }

    fn write(&self, _: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        buffer.end_at(buffer.remaining());
        Ok(())
    }
}

struct Zero;

impl FileOps for Zero {
    fn read(&self, _: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        // 64 KiB at a time, so that other threads can run during a huge read.
        buffer.repeat(|buffer| buffer.fill_with_zeros(64 << 10))
    }

    fn write(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        Null.write(file, offset, buffer)
    }
}

struct Full;

impl FileOps for Full {
    fn read(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        Zero.read(file, offset, buffer)
    }

    fn write(&self, _: &File, _: u64, _: &mut UserBuffer) -> Result<(), Errno> {
        Err(ENOSPC)
    }
}

struct Random;

impl FileOps for Random {
    fn read(&self, _: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        random::fill(buffer)
    }

    fn write(&self, _: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        random::stir(buffer)
    }
}
