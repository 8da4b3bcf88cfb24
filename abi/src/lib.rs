//! What the kernel and the host both know. Both are built from one tree, so no format here has a
//! version, and none is stored.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod archive;
pub mod call;
pub mod channel;
pub mod clock;
pub mod errno;
pub mod frame;
pub mod trace;

pub const PAGE_SIZE: u64 = 4096;
