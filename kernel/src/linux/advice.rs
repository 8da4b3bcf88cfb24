//! What a program can say, or ask, about memory that it has already: madvise, mlock, msync and mincore.

use abi::{PAGE_SIZE, errno::*};
use arch::{USER_END, uaccess::UserPtr};
use core::ops::Range;
use linux_raw_sys::general::*;

use crate::memory::{self, Mapping, Marks, Refusal, Source, page_down};
use crate::process::{caller, limits::UNLIMITED};
use crate::sched;
use crate::syscall::{SysResult, attributes::unmap_everywhere, memory::pages};

/// Calls `visit` with the part of each mapping that is in `range`, and with nothing locked. Like Linux,
/// it goes on past a hole, and only then says ENOMEM.
fn each_mapping(
    mut range: Range<u64>,
    mut visit: impl FnMut(Mapping) -> Result<(), Errno>,
) -> SysResult {
    let (memory, mut result) = (caller::memory(), Ok(0));
    while !range.is_empty() {
        let space = memory.lock();
        let next = space.find(range.start).or_else(|| space.mappings_from(range.start).next());
        let next = next.filter(|next| next.start < range.end).ok_or(ENOMEM)?;
        result = result.and(if next.start > range.start { Err(ENOMEM) } else { Ok(0) });
        let part = Mapping {
            end: next.end.min(range.end),
            ..next.starting_at(next.start.max(range.start))
        };
        drop(space);
        range.start = part.end;
        visit(part)?;
    }
    result
}

fn mark(part: &Mapping, change: impl Fn(&mut Marks)) -> Result<(), Errno> {
    caller::memory().lock().mark(part.range(), change)
}

pub fn sys_madvise(address: u64, length: u64, advice: u32) -> SysResult {
    if !matches!(advice, MADV_NORMAL..=MADV_DONTNEED | MADV_FREE..=MADV_POPULATE_WRITE) {
        return Err(EINVAL);
    }
    each_mapping(pages(address, length)?, |part| {
        let is_anonymous = part.file_at(part.start).is_none();
        match advice {
            MADV_DONTNEED | MADV_FREE | MADV_REMOVE | MADV_COLD | MADV_PAGEOUT
                if part.marks.is_locked =>
            {
                Err(EINVAL)
            }
            MADV_FREE | MADV_WIPEONFORK if !is_anonymous => Err(EINVAL),
            MADV_DONTNEED | MADV_FREE => {
                caller::memory().lock().table.unmap(part.range());
                Ok(())
            }
            MADV_REMOVE => punch_hole(&part),
            MADV_DONTFORK | MADV_DOFORK => {
                mark(&part, |marks| marks.skipped_by_fork = advice == MADV_DONTFORK)
            }
            MADV_WIPEONFORK | MADV_KEEPONFORK => {
                mark(&part, |marks| marks.wiped_by_fork = advice == MADV_WIPEONFORK)
            }
            MADV_POPULATE_READ | MADV_POPULATE_WRITE => {
                let supplied =
                    memory::supply(&caller::memory(), part.range(), advice == MADV_POPULATE_WRITE);
                supplied.map_err(|refusal| match refusal {
                    Refusal::NoPermission => EINVAL,
                    Refusal::NoSuchPage => EFAULT,
                    _ => ENOMEM,
                })
            }
            // The rest are hints, which a kernel is free to pass over.
            _ => Ok(()),
        }
    })
}

fn punch_hole(part: &Mapping) -> Result<(), Errno> {
    match &part.source {
        Source::SharedFile { file, offset, may_write: true } => {
            file.pages.punch_hole(*offset..offset + part.size())?;
            unmap_everywhere(&file.pages, *offset..offset + part.size());
            Ok(())
        }
        Source::SharedFile { .. } | Source::File { .. } => Err(EACCES),
        _ => Err(EINVAL),
    }
}

/// A shared mapping is the file's own pages, so every reader sees a store at once. This is fsync.
pub fn sys_msync(address: u64, length: u64, flags: u32) -> SysResult {
    if flags & !(MS_ASYNC | MS_SYNC | MS_INVALIDATE) != 0
        || flags & (MS_ASYNC | MS_SYNC) == MS_ASYNC | MS_SYNC
    {
        return Err(EINVAL);
    }
    each_mapping(pages(address, length)?, |part| match &part.source {
        _ if flags & MS_INVALIDATE != 0 && part.marks.is_locked => Err(EBUSY),
        Source::SharedFile { file, offset, .. } if flags & MS_SYNC != 0 => {
            file.pages.sync(*offset..offset + part.size())
        }
        _ => Ok(()),
    })
}

/// A byte for each page, which says whether touching it would find it in memory.
pub fn sys_mincore(address: u64, length: u64, answers: UserPtr) -> SysResult {
    let (memory, range) = (caller::memory(), pages(address, length)?);
    answers.check(length.div_ceil(PAGE_SIZE) as usize)?;
    each_mapping(range, |part| {
        for page in part.range().step_by(PAGE_SIZE as usize) {
            let cached = part
                .file_at(page)
                .and_then(|(file, offset)| file.pages.page_in_memory(offset / PAGE_SIZE));
            let is_there = cached.is_some() || memory.lock().table.frame_at(page).is_some();
            answers.plus(((page - address) / PAGE_SIZE) as usize).write(&(is_there as u8))?;
            sched::let_others_run()?;
        }
        Ok(())
    })
}

pub fn sys_mlock(address: u64, length: u64) -> SysResult {
    sys_mlock2(address, length, 0)
}

/// Locking a page is supplying it, and marking its mapping so that it is not taken away.
pub fn sys_mlock2(address: u64, length: u64, flags: u32) -> SysResult {
    if flags & !MLOCK_ONFAULT != 0 {
        return Err(EINVAL);
    }
    let range = pages(page_down(address), length.saturating_add(address % PAGE_SIZE))?;
    let outside = |mapping: &Mapping| {
        mapping.size() - mapping.end.min(range.end).saturating_sub(mapping.start.max(range.start))
    };
    check_limit(
        range.end - range.start + total(|it| if it.marks.is_locked { outside(it) } else { 0 }),
    )?;
    each_mapping(range, |part| lock(&part, flags == 0))
}

pub fn sys_munlock(address: u64, length: u64) -> SysResult {
    let range = pages(page_down(address), length.saturating_add(address % PAGE_SIZE))?;
    each_mapping(range, |part| mark(&part, |marks| marks.is_locked = false))
}

pub fn sys_mlockall(flags: u32) -> SysResult {
    if flags & (MCL_CURRENT | MCL_FUTURE) == 0
        || flags & !(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0
    {
        return Err(EINVAL);
    }
    if flags & MCL_CURRENT != 0 {
        check_limit(total(Mapping::size))?;
        _ = each_mapping(0..USER_END, |part| lock(&part, flags & MCL_ONFAULT == 0).or(Ok(())));
    }
    caller::memory().lock().locks_all = flags & MCL_FUTURE != 0;
    Ok(0)
}

pub fn sys_munlockall() -> SysResult {
    caller::memory().lock().locks_all = false;
    sys_munlock(0, USER_END).or(Ok(0)) // there are sure to be holes
}

fn lock(part: &Mapping, supplies: bool) -> Result<(), Errno> {
    mark(part, |marks| marks.is_locked = true)?;
    let range = if supplies { part.range() } else { 0..0 };
    memory::supply(&caller::memory(), range, part.rights.write && !part.is_shared())
        .map_err(|_| ENOMEM)
}

fn total(size: impl Fn(&Mapping) -> u64) -> u64 {
    caller::memory().lock().mappings_from(0).map(size).sum()
}

fn check_limit(bytes: u64) -> Result<(), Errno> {
    match if caller::user().is_root() { UNLIMITED } else { caller::limit(RLIMIT_MEMLOCK) } {
        0 => Err(EPERM),
        limit if bytes > limit => Err(ENOMEM),
        _ => Ok(()),
    }
}
