//! A ring of requests in the program's memory, so that one crossing can make many calls.

use abi::errno::*;
use arch::uaccess::UserPtr;
use core::mem::offset_of;
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{SysResult, descriptor, io, open, status, vectored};
use crate::process::current;

/// Each counts up for ever, and wraps. Counter `n` names slot `n % size`.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Counters {
    request_head: u32,
    request_tail: u32,
    result_head: u32,
    result_tail: u32,
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Request {
    number: u32,
    flags: u32,
    tag: u64,
    arguments: [u64; 6],
}

#[repr(C)]
#[derive(IntoBytes, Immutable)]
struct Answer {
    tag: u64,
    /// As RAX would have it.
    value: u64,
}

const AFTER_SUCCESS: u32 = 1;
const ON_OPENED: u32 = 2;

pub fn sys_ring_setup(ring: UserPtr, size: u32, first: u32) -> SysResult {
    Err(ENOSYS)
}

pub fn sys_ring_enter() -> SysResult {
    Err(ENOSYS)
}
