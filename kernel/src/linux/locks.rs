//! flock, and fcntl's locks: the calls, and the waiting. fs/locks.rs keeps the locks themselves.

use abi::errno::*;
use alloc::{collections::BTreeMap, rc::Rc};
use arch::{sync::Lock, uaccess::UserPtr};
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::fs::locks::{FileLock, Owner, TO_THE_END};
use crate::fs::waits::{self, Wait};
use crate::fs::{File, Inode};
use crate::process::{Pid, caller, current};
use crate::syscall::SysResult;

#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Flock {
    kind: u16,
    whence: u16,
    padding: u32,
    start: i64,
    length: i64,
    pid: i32,
    more_padding: u32,
}

/// What each sleeping thread is waiting for.
static WANTED: Lock<BTreeMap<Pid, (Rc<Inode>, FileLock)>> = Lock::new(BTreeMap::new());

pub fn sys_flock(fd: i32, operation: u32) -> SysResult {
    let kind = operation & !LOCK_NB;
    if !matches!(kind, LOCK_SH | LOCK_EX | LOCK_UN) {
        return Err(EINVAL);
    }
    let file = caller::file(fd)?;
    let (owner, exclusive) = (file.as_owner(), kind == LOCK_EX);
    file.inode.locks.release_all(owner);
    if kind != LOCK_UN {
        let lock = FileLock { owner, start: 0, end: TO_THE_END, exclusive };
        acquire(&file, lock, operation & LOCK_NB == 0)?;
    }
    Ok(0)
}

pub fn fcntl(fd: i32, command: u32, argument: UserPtr) -> SysResult {
    let file = caller::file(fd)?;
    let asked: Flock = argument.read()?;
    let (start, end) = range(&file, asked.whence as u32, asked.start, asked.length)?;
    // The three commands about an open file's own locks are in the same order as those about a process's.
    let (owner, command) = match command {
        F_OFD_GETLK.. if asked.pid != 0 => return Err(EINVAL),
        F_OFD_GETLK.. => (file.as_range_owner(), command - F_OFD_GETLK + F_GETLK),
        _ => (Owner::Process(current().process.pid), command),
    };
    let kind = asked.kind as u32;
    let (locks, lock) =
        (&file.inode.locks, FileLock { owner, start, end, exclusive: kind == F_WRLCK });
    match (command, kind) {
        (F_GETLK, F_RDLCK | F_WRLCK) => argument.write(&answer(asked, locks.conflict(lock)))?,
        (F_GETLK, _) => return Err(EINVAL),
        (_, F_UNLCK) => locks.release(lock)?,
        (_, F_RDLCK) if !file.can_read => return Err(EBADF),
        (_, F_WRLCK) if !file.can_write => return Err(EBADF),
        (_, F_RDLCK | F_WRLCK) => {
            acquire(&file, lock, command == F_SETLKW)?;
            // If another thread has closed it meanwhile, nothing would ever release the lock.
            if !caller::file(fd).is_ok_and(|now| Rc::ptr_eq(&now, &file)) {
                locks.release_all(owner);
                return Err(EBADF);
            }
        }
        _ => return Err(EINVAL),
    }
    Ok(0)
}

fn answer(asked: Flock, conflict: Option<FileLock>) -> Flock {
    let Some(FileLock { owner, start, end, exclusive }) = conflict else {
        return Flock { kind: F_UNLCK as u16, ..asked };
    };
    let pid = if let Owner::Process(pid) = owner { pid } else { -1 };
    let kind = if exclusive { F_WRLCK } else { F_RDLCK } as u16;
    let length = if end == TO_THE_END { 0 } else { end - start };
    Flock {
        kind,
        whence: SEEK_SET as u16,
        start: start as i64,
        length: length as i64,
        pid,
        ..asked
    }
}

fn range(file: &File, whence: u32, start: i64, length: i64) -> Result<(u64, u64), Errno> {
    let base = match whence {
        SEEK_SET => 0,
        SEEK_CUR => file.offset.get(),
        SEEK_END => file.inode.size(),
        _ => return Err(EINVAL),
    };
    let start = start.checked_add(base as i64).ok_or(EOVERFLOW)?;
    let other = start.checked_add(length).ok_or(EOVERFLOW)?;
    let end = if length == 0 { TO_THE_END } else { start.max(other) as u64 };
    Ok((u64::try_from(start.min(other)).map_err(|_| EINVAL)?, end))
}

fn acquire(file: &Rc<File>, lock: FileLock, may_wait: bool) -> Result<(), Errno> {
    let inode = &file.inode;
    while may_wait && inode.locks.conflict(lock).is_some() {
        if would_deadlock(inode, lock) {
            return Err(EDEADLK);
        }
        let tid = current().tid();
        WANTED.lock().insert(tid, (inode.clone(), lock));
        let wait = || Some(Wait::Lock(file.clone(), lock));
        let waited = waits::noting(wait, || inode.locks.released.wait(None));
        WANTED.lock().remove(&tid);
        waited?;
    }
    inode.locks.acquire(lock)
}

/// Follows "waits for a lock that is held by" from process to process, no further than Linux does.
fn would_deadlock(inode: &Inode, lock: FileLock) -> bool {
    let mut holder = inode.locks.conflict(lock).filter(|_| matches!(lock.owner, Owner::Process(_)));
    for _ in 0..10 {
        let Some(FileLock { owner, .. }) = holder else { return false };
        if owner == lock.owner {
            return true;
        }
        let waits = WANTED.lock().values().find(|(_, wanted)| wanted.owner == owner).cloned();
        holder = waits.and_then(|(inode, wanted)| inode.locks.conflict(wanted));
    }
    false
}
