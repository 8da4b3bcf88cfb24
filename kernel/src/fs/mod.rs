//! Files. An `Inode` is a file, a `Name` is where a path finds it, and a `File` is one opening of it.
//!
//! Each kind of file fills in two small traits: `InodeOps` in inode.rs, and `FileOps` in file.rs. The
//! kinds are in ramfs.rs, pipe.rs, device.rs, disk.rs and stream.rs; linux/ has /proc and the terminal.

pub mod device;
pub mod directory;
pub mod disk;
mod file;
mod inode;
pub mod input;
pub mod locks;
mod name;
pub mod path;
pub mod pipe;
pub mod poll;
mod ramfs;
pub mod random;
pub mod stream;
#[cfg(test)]
mod tests;

pub use file::{File, FileOps};
pub use inode::{DirEntry, Inode, InodeOps, Link, NewFile, User, Volume};
pub use name::{Name, root};

pub fn init() {
    name::set_root(ramfs::root());
    input::init();
}
