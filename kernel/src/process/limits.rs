//! How much of each resource a process may use.

use core::cell::Cell;
use linux_raw_sys::general::*;

use crate::arch::frames;

pub const UNLIMITED: u64 = u64::MAX;
/// Even root can't raise these two further, since the kernel's own tables would outgrow its heap.
pub const MAX_FILES: u64 = 4096;
pub const MAX_QUEUED_SIGNALS: u64 = 1024;

/// The soft limit applies. A process may raise it as far as the hard one.
#[derive(Clone)]
pub struct Limits([Cell<rlimit64>; RLIM_NLIMITS as usize]);

/// One thread for every 128 KiB of memory.
pub fn max_threads() -> u64 {
    (frames::total_pages() / 32).min(8192)
}

impl Limits {
    pub fn initial() -> Limits {
        Limits(core::array::from_fn(|resource| {
            let (rlim_cur, rlim_max) = match resource as u32 {
                RLIMIT_STACK => (8 << 20, UNLIMITED),
                RLIMIT_NOFILE => (1024, MAX_FILES),
                RLIMIT_NPROC => (max_threads(), max_threads()),
                RLIMIT_SIGPENDING => (MAX_QUEUED_SIGNALS, MAX_QUEUED_SIGNALS),
                RLIMIT_CORE => (0, UNLIMITED),
                RLIMIT_NICE | RLIMIT_RTPRIO => (0, 0),
                _ => (UNLIMITED, UNLIMITED),
            };
            Cell::new(rlimit64 { rlim_cur, rlim_max })
        }))
    }

    pub fn soft(&self, resource: u32) -> u64 {
        self.0[resource as usize].get().rlim_cur
    }

    pub fn both(&self, resource: u32) -> Option<&Cell<rlimit64>> {
        self.0.get(resource as usize)
    }
}
