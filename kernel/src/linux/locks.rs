//! Advisory file locks. flock's belong to an open file and cover all of it; fcntl's belong to a
//! process and cover a range. The two kinds don't see each other.

use abi::errno::*;
use alloc::{collections::BTreeMap, vec::Vec};
use linux_raw_sys::general::*;

use crate::arch::{sync::Lock, uaccess::UserPtr};
use crate::fs::{self, File, Inode};
use crate::process::{Pid, WaitQueue, current};
use crate::syscall::SysResult;

const MAX_LOCKS: usize = 1024;
const TO_THE_END: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    /// By its address.
    File(usize),
    Process(Pid),
}

#[derive(Clone, Copy)]
struct FileLock {
    inode: u64,
    owner: Owner,
    start: u64,
    end: u64,
    exclusive: bool,
}

static LOCKS: Lock<Vec<FileLock>> = Lock::new(Vec::new());
/// What each sleeping thread is waiting for.
static WANTED: Lock<BTreeMap<Pid, FileLock>> = Lock::new(BTreeMap::new());
static RELEASED: WaitQueue = WaitQueue::new();

pub fn sys_flock(fd: i32, operation: u32) -> SysResult {
    let kind = operation & !LOCK_NB;
    if !matches!(kind, LOCK_SH | LOCK_EX | LOCK_UN) {
        return Err(EINVAL);
    }
    let file = fs::file(fd)?;
    let lock = FileLock {
        inode: file.inode.number,
        owner: owner(&file),
        start: 0,
        end: TO_THE_END,
        exclusive: kind == LOCK_EX,
    };
    release(lock);
    if kind == LOCK_UN { Ok(0) } else { acquire(lock, operation & LOCK_NB == 0) }
}

pub fn fcntl(file: &File, command: u32, argument: UserPtr) -> SysResult {
    // struct flock has padding, so it is taken as words: type and whence, start, length, pid.
    let [first, start, length, pid]: [i64; 4] = argument.read()?;
    let kind = first as u16 as u32;
    let (start, end) = range(file, (first >> 16) as u16 as u32, start, length)?;
    let lock = FileLock {
        inode: file.inode.number,
        owner: Owner::Process(current().process.pid),
        start,
        end,
        exclusive: kind == F_WRLCK,
    };

    match (command, kind) {
        (F_GETLK, F_RDLCK | F_WRLCK) => {
            let answer = match conflict(lock) {
                Some(FileLock { owner: Owner::Process(pid), start, end, exclusive, .. }) => {
                    let length = if end == TO_THE_END { 0 } else { end - start };
                    [
                        if exclusive { F_WRLCK } else { F_RDLCK } as i64,
                        start as i64,
                        length as i64,
                        pid as i64,
                    ]
                }
                _ => [first & !0xffff | F_UNLCK as i64, argument.plus(8).read()?, length, pid],
            };
            argument.write(&answer).map(|()| 0)
        }
        (F_GETLK, _) => Err(EINVAL),
        (_, F_UNLCK) if LOCKS.lock().len() > MAX_LOCKS && end != TO_THE_END => Err(ENOLCK),
        (_, F_UNLCK) => {
            release(lock);
            Ok(0)
        }
        (_, F_RDLCK) if !file.can_read => Err(EBADF),
        (_, F_WRLCK) if !file.can_write => Err(EBADF),
        (_, F_RDLCK | F_WRLCK) => acquire(lock, command == F_SETLKW),
        _ => Err(EINVAL),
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

fn owner(file: &File) -> Owner {
    Owner::File((&raw const *file).addr())
}

fn overlaps(a: &FileLock, b: &FileLock) -> bool {
    a.inode == b.inode && a.start < b.end && b.start < a.end
}

fn conflict(wanted: FileLock) -> Option<FileLock> {
    let same_kind = |held: &FileLock| {
        matches!(held.owner, Owner::File(_)) == matches!(wanted.owner, Owner::File(_))
    };
    let conflicts = |held: &&FileLock| {
        overlaps(held, &wanted)
            && same_kind(held)
            && held.owner != wanted.owner
            && (held.exclusive || wanted.exclusive)
    };
    LOCKS.lock().iter().filter(conflicts).min_by_key(|held| held.start).copied()
}

fn acquire(lock: FileLock, may_wait: bool) -> SysResult {
    while conflict(lock).is_some() {
        if !may_wait {
            return Err(EAGAIN);
        }
        if would_deadlock(lock) {
            return Err(EDEADLK);
        }
        let tid = current().tid.get();
        WANTED.lock().insert(tid, lock);
        let waited = RELEASED.wait(None);
        WANTED.lock().remove(&tid);
        waited?;
    }
    if LOCKS.lock().len() >= MAX_LOCKS {
        return Err(ENOLCK);
    }
    release(lock);
    LOCKS.lock().push(lock);
    Ok(0)
}

/// Follows "waits for a lock that is held by" from process to process, no further than Linux does.
fn would_deadlock(lock: FileLock) -> bool {
    let mut holder = conflict(lock).filter(|_| matches!(lock.owner, Owner::Process(_)));
    for _ in 0..10 {
        let Some(FileLock { owner, .. }) = holder else { return false };
        if owner == lock.owner {
            return true;
        }
        holder =
            WANTED.lock().values().find(|wanted| wanted.owner == owner).copied().and_then(conflict);
    }
    false
}

/// Cuts the range out of its owner's locks.
fn release(range: FileLock) {
    let mut locks = LOCKS.lock();
    while let Some(index) =
        locks.iter().position(|held| held.owner == range.owner && overlaps(held, &range))
    {
        let held = locks.swap_remove(index);
        let ends = [FileLock { end: range.start, ..held }, FileLock { start: range.end, ..held }];
        locks.extend(ends.into_iter().filter(|part| part.start < part.end));
    }
    RELEASED.wake_all();
}

pub fn release_file(file: &File) {
    release_where(|held| held.owner == owner(file));
}

/// Closing any descriptor of a file drops all of the process's locks on it.
pub fn release_process(pid: Pid, inode: Option<&Inode>) {
    release_where(|held| {
        held.owner == Owner::Process(pid) && inode.is_none_or(|inode| inode.number == held.inode)
    });
}

fn release_where(is_released: impl Fn(&FileLock) -> bool) {
    let mut locks = LOCKS.lock();
    if !locks.is_empty() {
        locks.retain(|held| !is_released(held));
        RELEASED.wake_all();
    }
}
