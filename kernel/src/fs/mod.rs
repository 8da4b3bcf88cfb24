//! Files. An `Inode` is a file, a `Name` is where a path finds it, and a `File` is one opening of it.
//!
//! Each kind of file fills in two small traits: `InodeOps` in inode.rs, and `FileOps` in file.rs. The
//! kinds are in ramfs.rs, ext3/, pipe.rs, device.rs, disk.rs and stream.rs; net/ has sockets, and linux/ the rest.

pub mod device;
pub mod directory;
pub mod disk;
pub mod events;
pub mod ext3;
mod fifo;
mod file;
mod inode;
pub mod input;
pub mod locks;
mod name;
pub mod path;
pub mod pipe;
pub mod poll;
pub mod ramfs;
pub mod random;
pub mod stream;
#[cfg(test)]
mod tests;
pub mod waits;

use alloc::boxed::Box;

pub use file::{File, FileOps, with_synonyms};
pub use inode::{DirEntry, Inode, InodeOps, Link, NewFile, Room, User, Volume};
pub use name::{Name, root};

pub fn init(root_directory: Box<dyn InodeOps>) {
    name::set_root(ramfs::root(root_directory));
    input::init();
}
