//! Files that are only there to be waited on, and epoll, which waits on many.

pub mod epoll;
pub mod eventfd;
pub mod inotify;
pub mod select;
pub mod timerfd;

use abi::errno::EINVAL;
use alloc::{boxed::Box, rc::Rc};
use linux_raw_sys::general::*;

use crate::fs::{File, FileOps, Inode, Name, User, Volume, ramfs::Unopenable};
use crate::{process::caller, syscall::SysResult};

static VOLUME: Volume = Volume::new(5, ANON_INODE_FS_MAGIC);

/// `flags` may have O_NONBLOCK and O_CLOEXEC.
fn open(label: &'static str, ops: impl FileOps, access: u32, flags: u32) -> SysResult {
    if flags & !(O_NONBLOCK | O_CLOEXEC) != 0 {
        return Err(EINVAL);
    }
    let inode = Inode::new(&VOLUME, 0o600, User::ROOT, Box::new(Unopenable));
    inode.links.set(1);
    let file =
        File::new(Name::nowhere(Rc::new(inode), label), Box::new(ops), access | flags & O_NONBLOCK);
    caller::add_file(file, flags & O_CLOEXEC != 0)
}
