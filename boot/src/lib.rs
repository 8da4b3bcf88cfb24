//! The host's side of a run: pack a program and its files, start the kernel in QEMU, and carry the
//! program's streams.

mod budget;
mod files;
mod kernel_log;
mod machine;
pub mod qemu;
mod remote;
mod save;
mod signals;
pub mod stdio;
pub mod symbols;
mod terminal;
mod writer;

pub use budget::Stuck;
pub use files::Files;
pub use machine::{Ending, Event, Machine, Reset};
pub use remote::Remote;
pub use save::Save;

use abi::archive::Launch;
use anyhow::Context;
use std::{
    borrow::Cow, fs::Permissions, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration,
};

/// Everything about one run.
pub struct Job {
    /// The kernel's ELF file.
    pub kernel: Cow<'static, [u8]>,
    pub files: Files,
    pub launch: Launch,
    pub saves: Vec<Save>,
    pub disk: Option<PathBuf>,
    pub memory_mib: u64,
    pub timeout: Option<Duration>,
    pub icount: bool,
    pub kvm: bool,
    pub show_kernel_log: bool,
    /// The machine waits, before its first instruction, for gdb to connect here.
    pub gdb_socket: Option<PathBuf>,
    /// With `icount`: stop a guest that runs longer than this, or that halts for good.
    pub instruction_limit: Option<u64>,
    /// Have QEMU log every exception, so that a triple fault can be told as a chain.
    pub log_exceptions: bool,
}

/// A temporary folder that no other user can look into.
pub fn private_folder() -> anyhow::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("ringside-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir();
    folder.context("cannot make a temporary folder")
}

pub const MIN_MEMORY_MIB: u64 = 32;
/// A PC's devices start just above this.
pub const MAX_MEMORY_MIB: u64 = 3072;
