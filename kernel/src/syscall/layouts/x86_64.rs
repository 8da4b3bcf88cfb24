//! Linux on x86-64.

use arch::uaccess::UserPtr;
use zerocopy::{Immutable, IntoBytes};

use crate::syscall::timespec::Timespec;

/// It has every call in the table.
pub mod numbers {
    pub use linux_raw_sys::general::*;
}

pub const OWN_MAP_FLAGS: u32 = linux_raw_sys::general::MAP_32BIT;

/// From clone's last two arguments.
pub fn child_tid_and_tls(fourth: u64, fifth: u64) -> (UserPtr, u64) {
    (UserPtr(fourth), fifth)
}

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
pub struct Stat {
    pub volume: u64,
    pub inode: u64,
    pub links: u64,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub padding: u32,
    pub device: u64,
    pub size: u64,
    pub block_size: u64,
    /// Of 512 bytes.
    pub blocks: u64,
    /// Accessed, modified and changed.
    pub times: [Timespec; 3],
    pub unused: [u64; 3],
}
