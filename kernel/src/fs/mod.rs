//! One file system, in memory. An `Inode` is a file, a `File` is one opening of it, and a
//! descriptor is a process's number for a `File`.

pub mod console;
mod device;
pub mod directory;
pub mod disk;
mod fd_table;
mod file;
pub mod file_data;
mod inode;
pub mod input;
pub mod path;
pub mod pipe;

pub use device::Device;
pub use fd_table::FdTable;
pub use file::File;
pub use file_data::FileData;
pub use inode::{Content, Inode};

use abi::archive::{Entry, Launch};
use abi::errno::{EBADF, Errno};
use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::{O_PATH, S_IFDIR};

use crate::arch::{frames::Archive, sync::Lock};
use crate::process::{WaitQueue, with_current};
use crate::{host, linux};

static ROOT: Lock<Option<Rc<Inode>>> = Lock::new(None);

/// Threads in poll or select. Any change to any pipe or stream wakes them all to look again.
pub static POLLERS: WaitQueue = WaitQueue::new();

pub fn init(launch: &Launch, entries: Vec<Entry>, archive: Archive) {
    let root = Inode::new(S_IFDIR | 0o755, Content::Directory(Lock::default()));
    root.links.set(2);
    *root.place.lock() = (Rc::downgrade(&root), Vec::new());
    *ROOT.lock() = Some(root.clone());

    host::unpack::unpack(entries, archive);
    console::init(launch.terminals);
    linux::terminal::init(launch.window);
    device::create_all(&root, disk::init());
    linux::proc::mount(&root);
}

pub fn root() -> Rc<Inode> {
    ROOT.lock().clone().expect("made at boot")
}

/// What the caller has open as `fd`. O_PATH opens a file only to name it, so most calls refuse that.
pub fn file(fd: i32) -> Result<Rc<File>, Errno> {
    file_if(fd, |file| !file.has(O_PATH))
}

#[inline(always)]
pub fn file_if(fd: i32, is_fit: impl FnOnce(&File) -> bool) -> Result<Rc<File>, Errno> {
    with_current(|thread| {
        thread.process.files.lock().get(fd).filter(|file| is_fit(file)).cloned().ok_or(EBADF)
    })
}

pub fn file_even_path(fd: i32) -> Result<Rc<File>, Errno> {
    file_if(fd, |_| true)
}
