//! Linux on ARM64.

use arch::uaccess::UserPtr;
use zerocopy::{Immutable, IntoBytes};

use crate::syscall::timespec::Timespec;

/// It has no call that a newer one covers: no open beside openat, and no fork beside clone.
#[allow(non_upper_case_globals)]
pub mod numbers {
    pub use linux_raw_sys::general::*;

    macro_rules! absent {
        ($($name:ident)*) => { $(pub const $name: u32 = u32::MAX;)* };
    }

    absent!(
        __NR_access __NR_alarm __NR_chmod __NR_chown __NR_creat __NR_dup2 __NR_epoll_create __NR_epoll_wait
        __NR_eventfd __NR_fork __NR_getpgrp __NR_inotify_init __NR_lchown __NR_link __NR_lstat __NR_mkdir
        __NR_mknod __NR_open __NR_pause __NR_pipe __NR_poll __NR_readlink __NR_rename __NR_rmdir __NR_select
        __NR_stat __NR_symlink __NR_time __NR_unlink __NR_vfork
    );
}

pub const OWN_MAP_FLAGS: u32 = 0;

/// From clone's last two arguments.
pub fn child_tid_and_tls(fourth: u64, fifth: u64) -> (UserPtr, u64) {
    (UserPtr(fifth), fourth)
}

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
pub struct Stat {
    pub volume: u64,
    pub inode: u64,
    pub mode: u32,
    pub links: u32,
    pub uid: u32,
    pub gid: u32,
    pub device: u64,
    pub padding: u64,
    pub size: u64,
    /// Only the low half is the field.
    pub block_size: u64,
    /// Of 512 bytes.
    pub blocks: u64,
    /// Accessed, modified and changed.
    pub times: [Timespec; 3],
    pub unused: u64,
}
