//! What the kernel and the host both know. A student's lab folder holds a copy of this crate, which
//! every later host must still understand: add to the end of an enum, and change nothing else
//! without a new `FORMAT` for labs.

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
