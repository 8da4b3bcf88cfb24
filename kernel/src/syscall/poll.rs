//! Waiting on several descriptors at once.

use abi::errno::*;
use alloc::vec::Vec;
use linux_raw_sys::general::*;

use super::{SysResult, signal::read_set};
use crate::arch::{heap, uaccess::UserPtr};
use crate::fs::{self, FdTable, POLLERS, input};
use crate::{clock, host, process::current, signal};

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
    let deadline =
        timeout.read_if_given()?.map(clock::from_timespec).transpose()?.map(clock::after);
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
        _ = timeout.write(&clock::to_timespec(deadline.saturating_sub(clock::now())));
    }
    result
}

fn poll(array: UserPtr, count: u32, deadline: Option<u64>) -> SysResult {
    if count > FdTable::limit() as u32 {
        return Err(EINVAL);
    }
    let slot = |index: usize| array.plus(index * size_of::<pollfd>());
    let mut requests: Vec<pollfd> = Vec::new();
    heap::make_room(&mut requests, count as usize)?;
    for index in 0..count as usize {
        requests.push(slot(index).read()?);
    }

    let result = wait_until_ready(deadline, || {
        for request in &mut requests {
            request.revents = match fs::file(request.fd) {
                _ if request.fd < 0 => 0,
                Ok(file) => file.poll(request.events as u16 as u32) as i16,
                Err(_) => POLLNVAL as i16,
            };
        }
        Ok(requests.iter().filter(|request| request.revents != 0).count() as u64)
    });
    for (index, request) in requests.iter().enumerate() {
        slot(index)
            .plus(core::mem::offset_of!(pollfd, revents))
            .write(&(request.revents as u16))?;
    }
    result
}

pub fn wait_until_ready(
    deadline: Option<u64>,
    mut count_ready: impl FnMut() -> SysResult,
) -> SysResult {
    loop {
        host::show_life();
        let mut ready = count_ready()?;
        // Only the host knows whether stdin is ready, and even a look that won't wait needs its answer.
        if input::is_asking() {
            input::wait_for_answer()?;
            ready = count_ready()?;
        }
        if ready > 0 {
            return Ok(ready);
        }
        match POLLERS.wait(deadline) {
            Ok(()) => {}
            Err(ETIMEDOUT) if !signal::interrupts(&current()) => return Ok(0),
            Err(_) => return Err(ERESTARTNOHAND),
        }
    }
}
