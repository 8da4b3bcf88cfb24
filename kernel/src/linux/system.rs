//! Questions about the machine, and a process's limits and name.

use abi::PAGE_SIZE;
use abi::clock::NANOS_PER_SECOND;
use abi::errno::*;
use alloc::vec::Vec;
use arch::{MACHINE_NAME, clock, frames, uaccess::UserPtr};
use linux_raw_sys::{general::*, prctl};

use crate::memory::{UserBuffer, user_string};
use crate::process::limits::{Limit, MAX_FILES, MAX_QUEUED_SIGNALS};
use crate::process::{self, Pid, Settings, caller, current};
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

pub fn sys_prctl(option: u32, argument: UserPtr, third: u64, fourth: u64, fifth: u64) -> SysResult {
    let thread = current();
    let mut settings = thread.process.settings.get();
    match (option, argument.0, [third, fourth, fifth]) {
        (prctl::PR_GET_NAME, ..) => argument.write(&thread.name.get())?,
        (prctl::PR_SET_NAME, ..) => {
            let mut name = Vec::new();
            user_string::append(argument, 15, &mut name)?;
            thread.rename(&name);
        }
        (prctl::PR_GET_PDEATHSIG, ..) => argument.write(&settings.death_signal)?,
        (prctl::PR_SET_PDEATHSIG, number @ 0..=64, _) => settings.death_signal = number as u32,
        (prctl::PR_GET_CHILD_SUBREAPER, ..) => argument.write(&(settings.is_subreaper as u32))?,
        (prctl::PR_SET_CHILD_SUBREAPER, value, _) => settings.is_subreaper = value != 0,
        (prctl::PR_GET_DUMPABLE, ..) => return Ok(settings.is_dumpable as u64),
        (prctl::PR_SET_DUMPABLE, value @ 0..=1, _) => settings.is_dumpable = value != 0,
        (prctl::PR_GET_NO_NEW_PRIVS, 0, [0, 0, 0]) => return Ok(settings.no_new_privileges as u64),
        (prctl::PR_SET_NO_NEW_PRIVS, 1, [0, 0, 0]) => settings.no_new_privileges = true,
        _ => return Err(EINVAL),
    }
    thread.process.settings.set(settings);
    Ok(0)
}

/// A debugger asks for addresses not to be randomised, which they never are.
pub fn sys_personality(new: u32) -> SysResult {
    const ADDR_NO_RANDOMIZE: u32 = 0x40000;
    let settings = &current().process.settings;
    let old = settings.get();
    match new {
        u32::MAX => {}
        0 | ADDR_NO_RANDOMIZE => settings.set(Settings { personality: new, ..old }),
        _ => return Err(EINVAL),
    }
    Ok(old.personality as u64)
}
