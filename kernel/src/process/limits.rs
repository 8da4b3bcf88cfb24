//! How much of each resource a process may use.

use arch::frames;
use core::cell::Cell;
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const UNLIMITED: u64 = u64::MAX;
/// Even root can't raise these two further, since the kernel's own tables would outgrow its heap.
pub const MAX_FILES: u64 = 4096;
pub const MAX_QUEUED_SIGNALS: u64 = 1024;

/// The soft limit applies. A process may raise it as far as the hard one.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
}

#[derive(Clone)]
pub struct Limits([Cell<Limit>; RLIM_NLIMITS as usize]);

/// One thread for every 128 KiB of memory.
pub fn max_threads() -> u64 {
    (frames::total_pages() / 32).min(8192)
}

impl Limits {
    pub fn initial() -> Limits {
        Limits(core::array::from_fn(|resource| {
            let (soft, hard) = match resource as u32 {
                RLIMIT_STACK => (8 << 20, UNLIMITED),
                RLIMIT_NOFILE => (1024, MAX_FILES),
                RLIMIT_NPROC => (max_threads(), max_threads()),
                RLIMIT_SIGPENDING => (MAX_QUEUED_SIGNALS, MAX_QUEUED_SIGNALS),
                RLIMIT_MEMLOCK => (8 << 20, 8 << 20),
                RLIMIT_CORE => (0, UNLIMITED),
                RLIMIT_NICE | RLIMIT_RTPRIO => (0, 0),
                _ => (UNLIMITED, UNLIMITED),
            };
            Cell::new(Limit { soft, hard })
        }))
    }

    pub fn soft(&self, resource: u32) -> u64 {
        self.0[resource as usize].get().soft
    }

    pub fn both(&self, resource: u32) -> Option<&Cell<Limit>> {
        self.0.get(resource as usize)
    }
}
