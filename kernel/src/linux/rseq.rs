//! Restartable sequences. A thread names a few instructions that must run without a break, and if
//! one comes, the kernel sends it to a place where it starts over. glibc registers at every start.

use abi::errno::*;
use arch::{UserContext, uaccess::UserPtr};
use linux_raw_sys::general::SIGSEGV;

use crate::process::{Thread, current};
use crate::signal::{self, SigInfo};
use crate::syscall::SysResult;

const AREA_SIZE: u32 = 32;
const UNREGISTER: u32 = 1;

/// The area starts with the CPU's number, twice, and then points to the sequence in progress.
pub fn sys_rseq(area: UserPtr, size: u32, flags: u32, signature: u32) -> SysResult {
    let thread = current();
    if size < AREA_SIZE || !area.0.is_multiple_of(AREA_SIZE as u64) {
        return Err(EINVAL);
    }
    match (flags, thread.rseq.get()) {
        (0, None) => area.write(&[0u32, 0])?,
        (0 | UNREGISTER, Some((old, _))) if old != area => return Err(EINVAL),
        (0 | UNREGISTER, Some((_, old))) if old != signature => return Err(EPERM),
        (0, Some(_)) => return Err(EBUSY),
        (UNREGISTER, Some(_)) => area.write(&[0, u32::MAX])?,
        _ => return Err(EINVAL),
    }
    if flags == 0 {
        thread.rseq.set(Some((area, signature)))
    } else {
        thread.rseq.set(None)
    }
    Ok(0)
}

/// Call it when a signal handler or another thread runs between two of this thread's instructions. A sequence never has
/// a system call in it.
pub fn abort_sequence(thread: &Thread) {
    let user = thread.user();
    if !user.is_in_call()
        && let Some((area, signature)) = thread.rseq.get()
        && restart(user, area, signature).is_err()
    {
        thread.rseq.set(None);
        signal::force(SigInfo::from_kernel(SIGSEGV));
    }
}

fn restart(user: &UserContext, area: UserPtr, signature: u32) -> Result<(), Errno> {
    let sequence = UserPtr(area.plus(8).read()?);
    let Some([_, start, length, restart_at]) = sequence.read_if_given::<[u64; 4]>()? else {
        return Ok(());
    };
    if user.pc().wrapping_sub(start) < length {
        // The signature stops an attacker from using this to jump anywhere.
        if UserPtr(restart_at.wrapping_sub(4)).read::<u32>()? != signature {
            return Err(EINVAL);
        }
        user.set_pc(restart_at);
    }
    area.plus(8).write(&0u64)
}
