//! The futex call's many operations, on top of process/futex.rs.

use abi::errno::*;
use linux_raw_sys::general::*;

use crate::arch::uaccess::UserPtr;
use crate::process::futex::{self, ANY_BITS};
use crate::process::{self, current};
use crate::{clock, signal, syscall::SysResult};

/// `fourth` is a timeout's address for the operations that wait, and a count for those that requeue.
pub fn sys_futex(
    word: UserPtr,
    operation: u32,
    value: u32,
    fourth: UserPtr,
    other: UserPtr,
    last: u32,
) -> SysResult {
    let command = operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
    let by_date = operation & FUTEX_CLOCK_REALTIME != 0;
    let waits = matches!(command, FUTEX_WAIT | FUTEX_WAIT_BITSET | FUTEX_LOCK_PI);
    let timeout =
        if waits { fourth.read_if_given()?.map(clock::from_timespec).transpose()? } else { None };
    let most = (value as i32).max(1) as u64;
    if operation & FUTEX_PRIVATE_FLAG == 0 {
        check_shared(word)?;
        if matches!(command, FUTEX_REQUEUE | FUTEX_CMP_REQUEUE) {
            check_shared(other)?;
        }
    }
    match command {
        _ if by_date && command != FUTEX_WAIT_BITSET => Err(ENOSYS),
        FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if last == 0 => Err(EINVAL),
        FUTEX_WAIT => wait(word, value, timeout.map(clock::after), ANY_BITS),
        FUTEX_WAIT_BITSET if by_date => wait(word, value, timeout.map(clock::at_date), last),
        FUTEX_WAIT_BITSET => wait(word, value, timeout, last),
        FUTEX_WAKE => futex::wake(word, most, ANY_BITS),
        FUTEX_WAKE_BITSET => futex::wake(word, most, last),
        FUTEX_REQUEUE => requeue(word, value as i32, other, fourth.0 as i32, None),
        FUTEX_CMP_REQUEUE => requeue(word, value as i32, other, fourth.0 as i32, Some(last)),
        FUTEX_LOCK_PI => lock(word, timeout.map(clock::at_date)),
        FUTEX_TRYLOCK_PI => {
            lock(word, Some(0)).map_err(|errno| if errno == ETIMEDOUT { EAGAIN } else { errno })
        }
        FUTEX_UNLOCK_PI => unlock(word),
        _ => Err(ENOSYS),
    }
}

/// Linux names a shared futex by its page, so there must be one, which somebody could write.
fn check_shared(word: UserPtr) -> Result<(), Errno> {
    futex::key(word)?;
    word.read::<u32>()?;
    let space = current().process.memory();
    let space = space.lock();
    let mapping = space.find(word.0).ok_or(EFAULT)?;
    if mapping.rights.write || mapping.file_at(word.0).is_some() { Ok(()) } else { Err(EFAULT) }
}

fn wait(word: UserPtr, expected: u32, deadline: Option<u64>, bits: u32) -> SysResult {
    match futex::wait(word, expected, deadline, bits) {
        Err(ERESTARTSYS) if deadline.is_some() => {
            signal::restart_with(move || wait(word, expected, deadline, bits))
        }
        result => result.map(|()| 0),
    }
}

/// Wakes some waiters and moves others to another word, so that they don't all wake to fight.
fn requeue(
    word: UserPtr,
    to_wake: i32,
    other: UserPtr,
    to_move: i32,
    expected: Option<u32>,
) -> SysResult {
    if to_wake < 0 || to_move < 0 {
        return Err(EINVAL);
    }
    let (from, to) = (futex::key(word)?, futex::key(other)?);
    if expected.is_some() && expected != Some(word.read()?) {
        return Err(EAGAIN);
    }
    let woken = futex::wake(word, to_wake as u64, ANY_BITS)?;
    let moved = futex::count_waiters(from).min(to_move as u64);
    for _ in 0..moved {
        if let Some(waiter) = futex::dequeue(from, |_| true) {
            futex::enqueue(to, waiter);
        }
    }
    Ok(woken + moved)
}

/// A priority-inheriting lock holds its owner's id. With no priorities, there is none to inherit.
/// Reading the word and then writing it is atomic, since nothing else runs in between.
fn lock(word: UserPtr, deadline: Option<u64>) -> SysResult {
    let (key, me) = (futex::key(word)?, current().tid.get() as u32);
    loop {
        let value: u32 = word.read()?;
        match value & FUTEX_TID_MASK {
            0 => {
                let waiters = if futex::count_waiters(key) > 0 { FUTEX_WAITERS } else { 0 };
                return word.write(&(me | waiters | value & FUTEX_OWNER_DIED)).map(|()| 0);
            }
            owner if owner == me => return Err(EDEADLK),
            owner if process::find_thread(owner as i32).is_none() => return Err(ESRCH),
            _ => word.write(&(value | FUTEX_WAITERS))?,
        }
        match futex::wait(word, value | FUTEX_WAITERS, deadline, ANY_BITS) {
            Err(errno) if errno != EAGAIN => return Err(errno),
            _ => {}
        }
    }
}

fn unlock(word: UserPtr) -> SysResult {
    if word.read::<u32>()? & FUTEX_TID_MASK != current().tid.get() as u32 {
        return Err(EPERM);
    }
    // With the waiters' bit still set, the next locker has to come through the kernel too.
    let waiters = if futex::count_waiters(futex::key(word)?) > 0 { FUTEX_WAITERS } else { 0 };
    word.write(&waiters)?;
    futex::wake(word, 1, ANY_BITS).map(|_| 0)
}
