//! What the kernel and the host both know. The two are always of one release.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod archive;
pub mod arm64;
pub mod call;
pub mod channel;
pub mod clock;
pub mod disk;
pub mod errno;
pub mod ext3;
pub mod root;
pub mod schedule;
pub mod snapshot;
pub mod trace;
pub mod x86_64;

pub const PAGE_SIZE: u64 = 4096;

/// The machines that the kernel runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Arch {
    #[default]
    #[serde(rename = "x86-64")]
    X86_64,
    #[serde(rename = "arm64")]
    Arm64,
}
