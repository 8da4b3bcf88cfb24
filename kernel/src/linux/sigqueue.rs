//! sigqueue: a signal that carries a value.

use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::SI_TKILL;

use crate::process::{self, Pid, current};
use crate::signal::{self, SigInfo};
use crate::syscall::SysResult;
use crate::syscall::signal::{should_send, signal_thread};

pub fn sys_rt_sigqueueinfo(pid: Pid, number: u32, info: UserPtr) -> SysResult {
    let info = read_info(pid, number, info)?;
    let target = process::find_by_any_id(pid).ok_or(ESRCH)?;
    if should_send(&target, number)? && !signal::send(&target, info) { Err(EAGAIN) } else { Ok(0) }
}

pub fn sys_rt_tgsigqueueinfo(pid: Pid, tid: Pid, number: u32, info: UserPtr) -> SysResult {
    signal_thread(Some(pid), tid, read_info(tid, number, info)?)
}

/// A program may pass itself off as the kernel, or as `kill`, only to itself.
fn read_info(target: Pid, number: u32, info: UserPtr) -> Result<SigInfo, Errno> {
    let info = SigInfo { number, ..info.read()? };
    if (info.code >= 0 || info.code == SI_TKILL) && target != current().tid() {
        Err(EPERM)
    } else {
        Ok(info)
    }
}
