//! Waiting on several descriptors at once.

use abi::errno::*;
use alloc::vec::Vec;
use arch::{clock, heap, uaccess::UserPtr};
use core::mem::offset_of;
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, IntoBytes};

use super::timespec::{Timespec, read_timeout, time_left};
use super::{SysResult, signal::read_set};
use crate::fs::poll::wait_until_ready;
use crate::process::{caller, current};
use crate::signal;

#[repr(C)]
#[derive(FromBytes, IntoBytes)]
struct Pollfd {
    fd: i32,
    wanted: u16,
    ready: u16,
}

pub fn sys_poll(array: UserPtr, count: u32, milliseconds: i32) -> SysResult {
    let deadline = u64::try_from(milliseconds).ok().map(|time| clock::after(time * 1_000_000));
    poll_until(array, count, deadline)
}

fn poll_until(array: UserPtr, count: u32, deadline: Option<u64>) -> SysResult {
    match poll(array, count, deadline) {
        Err(ERESTARTNOHAND) => signal::restart_with(move || poll_until(array, count, deadline)),
        result => result,
    }
}

pub fn sys_ppoll(
    array: UserPtr,
    count: u32,
    timeout: UserPtr,
    mask: UserPtr,
    mask_size: usize,
) -> SysResult {
    with_timeout_and_mask(timeout, mask, mask_size, |deadline| poll(array, count, deadline))
}

/// What ppoll and pselect add: a finer timeout, which they count down, and a mask to wait under.
pub fn with_timeout_and_mask(
    timeout: UserPtr,
    mask: UserPtr,
    mask_size: usize,
    wait: impl FnOnce(Option<u64>) -> SysResult,
) -> SysResult {
    let deadline = read_timeout(timeout)?.map(clock::after);
    let thread = current();
    if !mask.is_null() {
        signal::set_mask_for_call(&thread, read_set(mask, mask_size)?);
    }
    let result = wait(deadline);
    // Only a signal that ended the wait is handled under the temporary mask.
    if result != Err(ERESTARTNOHAND) {
        signal::restore_mask(&thread);
    }
    if let Some(deadline) = deadline {
        _ = timeout.write(&Timespec::of(time_left(deadline)));
    }
    result
}

fn poll(array: UserPtr, count: u32, deadline: Option<u64>) -> SysResult {
    if count > caller::fd_limit() as u32 {
        return Err(EINVAL);
    }
    let item = |index: usize| array.plus(index * size_of::<Pollfd>());
    let mut requests: Vec<Pollfd> = Vec::new();
    heap::make_room(&mut requests, count as usize)?;
    for index in 0..count as usize {
        requests.push(item(index).read()?);
    }

    let result = wait_until_ready(deadline, |round| {
        for request in &mut requests {
            request.ready = match caller::file(request.fd) {
                _ if request.fd < 0 => 0,
                Ok(file) => round.poll(file, request.wanted as u32)? as u16,
                Err(_) => POLLNVAL as u16,
            };
        }
        Ok(requests.iter().filter(|request| request.ready != 0).count() as u64)
    });
    for (index, request) in requests.iter().enumerate() {
        item(index).plus(offset_of!(Pollfd, ready)).write(&request.ready)?;
    }
    result
}
