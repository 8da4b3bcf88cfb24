//! What is in /dev.

use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::{Content, Inode, console, directory};
use crate::arch::sync::Lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    Urandom,
    /// The host's stdin (0), stdout (1) or stderr (2), or its terminal.
    Stream(u8),
    Disk,
}

pub(super) fn create_all(root: &Rc<Inode>, has_disk: bool) {
    let dev = Inode::new(S_IFDIR | 0o755, Content::Directory(Lock::default()));
    directory::insert(root, b"dev", &dev);
    let add = |name: &str, mode: u32, content: Content| {
        directory::insert(&dev, name.as_bytes(), &Inode::new(mode, content))
    };

    let devices = [
        ("null", Device::Null),
        ("zero", Device::Zero),
        ("full", Device::Full),
        ("random", Device::Random),
        ("urandom", Device::Urandom),
    ];
    for (name, device) in devices {
        add(name, S_IFCHR | 0o666, Content::Device(device));
    }
    directory::insert(&dev, b"tty", &console::terminal());
    if has_disk {
        add("vda", S_IFBLK | 0o666, Content::Device(Device::Disk));
    }
    add("shm", S_IFDIR | 0o1777, Content::Directory(Lock::default()));
    for (name, end) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        add(name, S_IFLNK | 0o777, Content::Symlink([b"/proc/self/fd", end.as_bytes()].concat()));
    }
}

impl Device {
    /// Linux's major and minor numbers.
    pub fn numbers(self) -> (u32, u32) {
        match self {
            Device::Null => (1, 3),
            Device::Zero => (1, 5),
            Device::Full => (1, 7),
            Device::Random => (1, 8),
            Device::Urandom => (1, 9),
            Device::Stream(console::TERMINAL) => (5, 0),
            Device::Stream(_) => (0, 0),
            Device::Disk => (254, 0),
        }
    }
}
