//! Questions about the machine, and a process's limits and name.

use abi::PAGE_SIZE;
use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use alloc::vec::Vec;
use arch::{MACHINE_NAME, clock, frames, uaccess::UserPtr};
use linux_raw_sys::{general::*, prctl};

use crate::memory::{UserBuffer, user_string};
use crate::process::limits::{Limit, MAX_FILES, MAX_QUEUED_SIGNALS};
use crate::process::{self, Pid, caller, current};
use crate::{fs::random, syscall::SysResult};

/// Programs choose which calls to try by the version, so this names the Linux whose ABI we follow.
pub const RELEASE: &str = "6.1.0-ringside";

pub fn sys_uname(result: UserPtr) -> SysResult {
    let mut names = [[0u8; 65]; 6];
    let words = ["Linux", "ringside", RELEASE, env!("CARGO_PKG_VERSION"), MACHINE_NAME, "(none)"];
    for (field, word) in names.iter_mut().zip(words) {
        field[..word.len()].copy_from_slice(word.as_bytes());
    }
    result.write(&names).map(|()| 0)
}

pub fn sys_sysinfo(result: UserPtr) -> SysResult {
    // struct sysinfo has padding, so it is built from words.
    let mut words = [0u64; 14];
    words[0] = clock::now().div_ceil(NANOS_PER_SECOND);
    words[4] = frames::total_pages() * PAGE_SIZE;
    words[5] = frames::free_pages() * PAGE_SIZE;
    words[10] = process::all().len() as u64;
    words[13] = 1; // sizes are in bytes
    result.write(&words).map(|()| 0)
}

pub fn sys_getrandom(buffer: UserPtr, count: usize, flags: u32) -> SysResult {
    if flags & !(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) != 0 {
        return Err(EINVAL);
    }
    let mut buffer = UserBuffer::new(buffer, count)?;
    let outcome = random::fill(&mut buffer);
    buffer.result(outcome)
}

pub fn sys_getrlimit(resource: u32, old: UserPtr) -> SysResult {
    old.write(&current().process.limits.both(resource).ok_or(EINVAL)?.get()).map(|()| 0)
}

pub fn sys_setrlimit(resource: u32, new: UserPtr) -> SysResult {
    if new.is_null() { Err(EFAULT) } else { sys_prlimit64(0, resource, new, UserPtr(0)) }
}

pub fn sys_prlimit64(pid: Pid, resource: u32, new: UserPtr, old: UserPtr) -> SysResult {
    let new: Option<Limit> = new.read_if_given()?;
    let (process, caller) = (process::find_or_current(pid)?, caller::credentials());
    if !caller.may_signal(process.credentials.get()) {
        return Err(EPERM);
    }
    let limit = process.limits.both(resource).ok_or(EINVAL)?;
    let before = limit.get();
    if let Some(new) = new {
        let ceiling = match resource {
            _ if !caller.is_root() => before.hard,
            RLIMIT_NOFILE => MAX_FILES,
            RLIMIT_SIGPENDING => MAX_QUEUED_SIGNALS,
            _ => u64::MAX,
        };
        if new.soft > new.hard {
            return Err(EINVAL);
        }
        if new.hard > ceiling {
            return Err(EPERM);
        }
        limit.set(new);
        if let Some(space) = process.space.lock().as_ref().filter(|_| resource == RLIMIT_STACK) {
            space.lock().set_stack_limit(new.soft);
        }
    }
    old.write_if_given(&before).map(|()| 0)
}

pub fn sys_prctl(option: u32, argument: UserPtr) -> SysResult {
    match option {
        prctl::PR_GET_NAME => argument.write(&current().name.get())?,
        prctl::PR_SET_NAME => {
            let mut name = Vec::new();
            user_string::append(argument, 15, &mut name)?;
            current().rename(&name);
        }
        _ => return Err(EINVAL),
    }
    Ok(0)
}

fn check_thread(tid: Pid) -> Result<(), Errno> {
    if tid == 0 || process::find_thread(tid).is_some() { Ok(()) } else { Err(ESRCH) }
}

/// There is one CPU, number 0.
pub fn sys_sched_getaffinity(tid: Pid, size: u32, mask: UserPtr) -> SysResult {
    if size == 0 || !size.is_multiple_of(8) {
        return Err(EINVAL);
    }
    check_thread(tid)?;
    mask.write(&1u64).map(|()| 8)
}

pub fn sys_sched_setaffinity(tid: Pid, size: u32, mask: UserPtr) -> SysResult {
    let mut first_word = [0; 8];
    mask.read_bytes(&mut first_word[..size.min(8) as usize])?;
    check_thread(tid)?;
    if first_word[0] & 1 != 0 { Ok(0) } else { Err(EINVAL) }
}

pub fn sys_getcpu(cpu: UserPtr, node: UserPtr, _unused: u64) -> SysResult {
    cpu.write_if_given(&0u32)?;
    node.write_if_given(&0u32).map(|()| 0)
}

/// What a Linux built with no protocols says. C libraries take it calmly, as they don't ENOSYS.
pub fn sys_socket(_family: i32, _kind: i32, _protocol: i32) -> SysResult {
    Err(EAFNOSUPPORT)
}
