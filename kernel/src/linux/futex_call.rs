//! The futex call's many operations, on top of process/futex.rs.

use abi::errno::*;
use arch::{clock, uaccess::UserPtr};
use linux_raw_sys::general::*;

use crate::process::futex::{self, ANY_BITS, Key};
use crate::process::{self, caller, current};
use crate::sched::{scheduler, seeded};
use crate::signal;
use crate::syscall::{SysResult, timespec::read_timeout};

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
    let timeout = if waits { read_timeout(fourth)? } else { None };
    let most = (value as i32).max(1) as u64;
    let key_of = if operation & FUTEX_PRIVATE_FLAG != 0 { Key::private } else { shared_key };
    let key = key_of(word)?;
    match command {
        _ if by_date && command != FUTEX_WAIT_BITSET => Err(ENOSYS),
        FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if last == 0 => Err(EINVAL),
        FUTEX_WAIT => wait(key, word, value, timeout.map(clock::after), ANY_BITS),
        FUTEX_WAIT_BITSET if by_date => wait(key, word, value, timeout.map(clock::at_date), last),
        FUTEX_WAIT_BITSET => wait(key, word, value, timeout, last),
        FUTEX_WAKE => Ok(wake(key, most, ANY_BITS)),
        FUTEX_WAKE_BITSET => Ok(wake(key, most, last)),
        // Waking some and moving the rest to another word saves them all waking to fight.
        FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
            let (to_wake, to_move, to) = (value as i32, fourth.0 as i32, key_of(other)?);
            if to_wake < 0 || to_move < 0 {
                return Err(EINVAL);
            }
            if command == FUTEX_CMP_REQUEUE && word.read::<u32>()? != last {
                return Err(EAGAIN);
            }
            Ok(futex::wake(key, to_wake as u64, ANY_BITS) + futex::requeue(key, to, to_move as u64))
        }
        FUTEX_WAKE_OP => {
            let (second, wakes_both) = (key_of(other)?, change_and_compare(other, last)?);
            let more = (fourth.0 as i32).max(1) as u64;
            Ok(futex::wake(key, most, ANY_BITS)
                + if wakes_both { futex::wake(second, more, ANY_BITS) } else { 0 })
        }
        FUTEX_LOCK_PI => lock(key, word, timeout.map(clock::at_date)),
        FUTEX_TRYLOCK_PI => lock(key, word, Some(0))
            .map_err(|errno| if errno == ETIMEDOUT { EAGAIN } else { errno }),
        FUTEX_UNLOCK_PI => unlock(key, word),
        _ => Err(ENOSYS),
    }
}

/// A thread that was waiting for a lock runs at once. Otherwise its waker would mostly have taken the
/// lock again by the end of its time slice, or would spin for an answer that can't come. But `ringside race`
/// tries both ways by itself.
fn wake(key: Key, most: u64, bits: u32) -> u64 {
    let woken = futex::wake(key, most, bits);
    if woken == 1 && !seeded::follows_a_list() {
        scheduler::hand_over();
    }
    woken
}

/// `code` has a change and a comparison in four bits each, and then a signed operand for each in twelve.
fn change_and_compare(word: UserPtr, code: u32) -> Result<bool, Errno> {
    let (operand, against) = ((code as i32) << 8 >> 20, (code as i32) << 20 >> 20);
    let operand =
        if code >> 28 & FUTEX_OP_OPARG_SHIFT != 0 { 1 << (operand & 31) } else { operand };
    let old = caller::read_to_update(word)? as i32;
    word.write(&match code >> 28 & 7 {
        FUTEX_OP_SET => operand,
        FUTEX_OP_ADD => old.wrapping_add(operand),
        FUTEX_OP_OR => old | operand,
        FUTEX_OP_ANDN => old & !operand,
        FUTEX_OP_XOR => old ^ operand,
        _ => return Err(ENOSYS),
    })?;
    let outcomes = [
        old == against,
        old != against,
        old < against,
        old <= against,
        old > against,
        old >= against,
    ];
    outcomes.get(code as usize >> 24 & 15).copied().ok_or(ENOSYS)
}

/// Linux names a shared futex by its page, so there must be one, which somebody could write.
fn shared_key(word: UserPtr) -> Result<Key, Errno> {
    let key = Key::shared(word)?;
    word.read::<u32>()?;
    let memory = caller::memory();
    let space = memory.lock();
    let mapping = space.find(word.0).ok_or(EFAULT)?;
    if mapping.rights.write || mapping.file_at(word.0).is_some() { Ok(key) } else { Err(EFAULT) }
}

fn wait(key: Key, word: UserPtr, expected: u32, deadline: Option<u64>, bits: u32) -> SysResult {
    match futex::wait(key, word, expected, deadline, bits) {
        Err(ERESTARTSYS) if deadline.is_some() => {
            signal::restart_with(move || wait(key, word, expected, deadline, bits))
        }
        result => result.map(|()| 0),
    }
}

/// A priority-inheriting lock holds its owner's id. With no priorities, there is none to inherit.
/// Reading the word and then writing it is atomic, since nothing else runs in between.
fn lock(key: Key, word: UserPtr, deadline: Option<u64>) -> SysResult {
    let me = current().tid() as u32;
    loop {
        let value = caller::read_to_update(word)?;
        match value & FUTEX_TID_MASK {
            0 => {
                let waiters = if futex::count_waiters(key) > 0 { FUTEX_WAITERS } else { 0 };
                return word.write(&(me | waiters | value & FUTEX_OWNER_DIED)).map(|()| 0);
            }
            owner if owner == me => return Err(EDEADLK),
            owner if process::find_thread(owner as i32).is_none() => return Err(ESRCH),
            _ => word.write(&(value | FUTEX_WAITERS))?,
        }
        match futex::wait(key, word, value | FUTEX_WAITERS, deadline, ANY_BITS) {
            Err(errno) if errno != EAGAIN => return Err(errno),
            _ => {}
        }
    }
}

fn unlock(key: Key, word: UserPtr) -> SysResult {
    if caller::read_to_update(word)? & FUTEX_TID_MASK != current().tid() as u32 {
        return Err(EPERM);
    }
    // With the waiters' bit still set, the next locker has to come through the kernel too.
    let waiters = if futex::count_waiters(key) > 0 { FUTEX_WAITERS } else { 0 };
    word.write(&waiters)?;
    futex::wake(key, 1, ANY_BITS);
    Ok(0)
}
