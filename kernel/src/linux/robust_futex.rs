//! Robust locks. A thread keeps a list, in its own memory, of the locks that it holds. If it dies,
//! the kernel marks them, so that the next to want one is told and does not wait for ever.

use abi::errno::*;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::*;

use crate::process::{self, Pid, Thread, caller, current, futex};
use crate::syscall::SysResult;

const HEAD_SIZE: usize = size_of::<robust_list_head>();

pub fn sys_set_robust_list(head: UserPtr, size: usize) -> SysResult {
    if size != HEAD_SIZE {
        return Err(EINVAL);
    }
    current().robust_list.set(head);
    Ok(0)
}

pub fn sys_get_robust_list(tid: Pid, head: UserPtr, size: UserPtr) -> SysResult {
    let thread = if tid == 0 { current() } else { process::find_thread(tid).ok_or(ESRCH)? };
    if !caller::credentials().may_signal(thread.process.credentials.get()) {
        return Err(EPERM);
    }
    size.write(&(HEAD_SIZE as u64))?;
    head.write(&thread.robust_list.get().0).map(|()| 0)
}

/// The list is the program's: it may be broken, or go round for ever.
pub fn release_all(thread: &Thread) {
    let head = thread.robust_list.take();
    let Ok(Some([mut entry, offset, being_changed])) = head.read_if_given::<[u64; 3]>() else {
        return;
    };
    // The low bit of a link says what kind of lock it is.
    let word_of = |entry: u64| UserPtr((entry & !1).wrapping_add(offset));
    for _ in 0..ROBUST_LIST_LIMIT {
        let Some(next) = UserPtr(entry & !1).read().ok().filter(|_| entry != head.0) else { break };
        if entry != being_changed {
            _ = release(word_of(entry), thread.tid());
        }
        entry = next;
    }
    if being_changed != 0 {
        _ = release(word_of(being_changed), thread.tid());
    }
}

fn release(word: UserPtr, tid: Pid) -> SysResult {
    let value = crate::process::caller::read_to_update(word)?;
    if value & FUTEX_TID_MASK == tid as u32 {
        word.write(&(value & FUTEX_WAITERS | FUTEX_OWNER_DIED))?;
    }
    Ok(futex::wake(futex::Key::shared(word)?, 1, futex::ANY_BITS))
}
