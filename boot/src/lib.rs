//! The host's side of a run: pack a program and its files, start the kernel in QEMU, and carry the
//! program's streams.

mod files;
mod kernel_log;
mod machine;
pub mod qemu;
mod remote;
mod save;
mod signals;
pub mod stdio;
mod terminal;
mod writer;

pub use files::Files;
pub use machine::{Ending, Event, Machine};
pub use remote::Remote;
pub use save::Save;

use abi::archive::Launch;
use std::{path::PathBuf, time::Duration};

/// Everything about one run.
pub struct Job {
    /// The kernel's ELF file.
    pub kernel: &'static [u8],
    pub files: Files,
    pub launch: Launch,
    pub saves: Vec<Save>,
    pub disk: Option<PathBuf>,
    pub memory_mib: u64,
    pub timeout: Option<Duration>,
    pub icount: bool,
    pub kvm: bool,
    pub show_kernel_log: bool,
}

pub const MIN_MEMORY_MIB: u64 = 32;
/// A PC's devices start just above this.
pub const MAX_MEMORY_MIB: u64 = 3072;
