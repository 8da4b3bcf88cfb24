//! select: poll's older form, with three bitmaps of descriptors.

use abi::errno::*;
use alloc::vec;
use arch::{clock, heap, uaccess::UserPtr};
use linux_raw_sys::general::*;

use crate::fs::poll::wait_until_ready;
use crate::process::{caller, current};
use crate::syscall::timespec::{Timeval, time_left};
use crate::syscall::{SysResult, poll::with_timeout_and_mask};

/// What counts as ready to read, ready to write, and exceptional.
const MEANINGS: [u32; 3] = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI];

pub fn sys_select(
    count: i32,
    read: UserPtr,
    write: UserPtr,
    except: UserPtr,
    timeout: UserPtr,
) -> SysResult {
    // Unlike most calls, select takes a million microseconds or more.
    let carry = |time: Timeval| Timeval {
        seconds: time.seconds.saturating_add(time.micros / 1_000_000),
        micros: time.micros % 1_000_000,
    };
    let deadline =
        timeout.read_if_given()?.map(carry).map(Timeval::to_nanos).transpose()?.map(clock::after);
    let result = select(count, [read, write, except], deadline);
    if let Some(deadline) = deadline {
        _ = timeout.write(&Timeval::of(time_left(deadline)));
    }
    result
}

/// There is no seventh register, so the mask's address and size come in a structure.
pub fn sys_pselect6(
    count: i32,
    read: UserPtr,
    write: UserPtr,
    except: UserPtr,
    timeout: UserPtr,
    mask: UserPtr,
) -> SysResult {
    let [mask, mask_size]: [u64; 2] = mask.read_if_given()?.unwrap_or_default();
    with_timeout_and_mask(timeout, UserPtr(mask), mask_size as usize, |deadline| {
        select(count, [read, write, except], deadline)
    })
}

fn select(count: i32, sets: [UserPtr; 3], deadline: Option<u64>) -> SysResult {
    let table_size = (current().process.files.lock().end() as usize).next_multiple_of(64);
    let count = usize::try_from(count).map_err(|_| EINVAL)?.min(table_size.max(64));
    let size = count.div_ceil(64) * 8;
    heap::check_room(6 * size)?;
    let mut wanted = sets.map(|_| vec![0u8; size]);
    for (bits, set) in wanted.iter_mut().zip(sets) {
        if !set.is_null() {
            set.read_bytes(bits)?;
        }
    }

    let mut found = wanted.clone();
    let ready = wait_until_ready(deadline, |round| {
        let mut ready = 0;
        for kind in 0..3 {
            found[kind].fill(0);
            for fd in (0..count).filter(|fd| wanted[kind][fd / 8] >> (fd % 8) & 1 != 0) {
                if round.poll(caller::file(fd as i32)?, MEANINGS[kind])? & MEANINGS[kind] != 0 {
                    found[kind][fd / 8] |= 1 << (fd % 8);
                    ready += 1;
                }
            }
        }
        Ok(ready)
    })?;
    for (bits, set) in found.iter().zip(sets).filter(|(_, set)| !set.is_null()) {
        set.write_bytes(bits)?;
    }
    Ok(ready)
}
