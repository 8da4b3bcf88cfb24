//! Asking for memory. These only change the mappings; pages come later, in the page-fault handler.

use abi::PAGE_SIZE;
use abi::errno::*;
use alloc::rc::Rc;
use arch::{Rights, USER_END, frames};
use core::ops::Range;
use linux_raw_sys::general::*;

use super::SysResult;
use crate::fs::device;
use crate::memory::{AddressSpace, LOWEST_ADDRESS, MappedFile, Mapping, PageCache, Source};
use crate::memory::{page_down, page_up, supply};
use crate::process::{caller, limits::UNLIMITED};

/// The flags that ringside does not support.
const UNSUPPORTED: u32 = super::layouts::OWN_MAP_FLAGS | MAP_GROWSDOWN | MAP_HUGETLB | MAP_SYNC;
/// Linux ignores any other flag, unless it is asked to validate them.
const KNOWN: u32 = MAP_TYPE
    | MAP_FIXED
    | MAP_ANONYMOUS
    | MAP_DENYWRITE
    | MAP_EXECUTABLE
    | MAP_NORESERVE
    | MAP_POPULATE
    | MAP_NONBLOCK
    | MAP_STACK
    | MAP_LOCKED;

/// Never fails: it returns the break, moved or not.
pub fn sys_brk(wanted: u64) -> SysResult {
    let memory = caller::memory();
    let mut space = memory.lock();
    let (start, end) = (page_up(space.heap.end), page_up(wanted));
    let moved = if wanted < space.heap.start {
        Err(ENOMEM)
    } else if end < start {
        space.unmap(end..start)
    } else if end > start {
        grow_heap(&mut space, Mapping::new(start..end, Rights::READ_WRITE, Source::Zeros))
    } else {
        Ok(())
    };
    if moved.is_ok() {
        space.heap.end = wanted;
    }
    Ok(space.heap.end)
}

fn grow_heap(space: &mut AddressSpace, mut more: Mapping) -> Result<(), Errno> {
    more.marks.is_locked = space.locks_all;
    if !space.is_free(more.start..more.end.saturating_add(PAGE_SIZE)) {
        return Err(ENOMEM);
    }
    check_affordable(space, &more, true)?;
    space.map(more)
}

pub fn sys_mmap(
    address: u64,
    length: u64,
    protection: u32,
    flags: u32,
    fd: i32,
    offset: u64,
) -> SysResult {
    if !offset.is_multiple_of(PAGE_SIZE) {
        return Err(EINVAL);
    }
    let (size, rights) = (page_up(length), rights(protection));
    let source = source(flags, fd, offset, size, rights)?;
    if size > USER_END {
        return Err(ENOMEM);
    }
    let memory = caller::memory();
    let mut space = memory.lock();
    let start = place(&space, address, size, flags)?;
    let mut mapping = Mapping::new(start..start + size, rights, source);
    mapping.marks.is_locked = space.locks_all || flags & MAP_LOCKED != 0;
    check_affordable(&space, &mapping, flags & MAP_NORESERVE == 0)?;
    let is_eager = mapping.marks.is_locked || flags & (MAP_POPULATE | MAP_NONBLOCK) == MAP_POPULATE;
    let for_writing = rights.write && !mapping.is_shared();
    space.map(mapping)?;
    drop(space);
    if is_eager {
        _ = supply(&memory, start..start + size, for_writing); // Linux says nothing either
    }
    Ok(start)
}

fn rights(protection: u32) -> Rights {
    Rights {
        read: protection & PROT_READ != 0,
        write: protection & PROT_WRITE != 0,
        execute: protection & PROT_EXEC != 0,
    }
}

fn source(flags: u32, fd: i32, offset: u64, size: u64, rights: Rights) -> Result<Source, Errno> {
    let file = if flags & MAP_ANONYMOUS == 0 { Some(caller::file(fd)?) } else { None };
    let shared = match flags & MAP_TYPE {
        _ if size == 0 || flags & UNSUPPORTED != 0 => return Err(EINVAL),
        MAP_SHARED | MAP_SHARED_VALIDATE => true,
        MAP_PRIVATE => false,
        _ => return Err(EINVAL),
    };

    if flags & MAP_TYPE == MAP_SHARED_VALIDATE && flags & !KNOWN != 0 {
        return Err(EOPNOTSUPP);
    }

    let may_write = file.as_ref().is_none_or(|file| file.can_write);
    if let Some(file) = file {
        if !file.can_read || (shared && rights.write && !file.can_write) {
            return Err(EACCES);
        }
        if shared && may_write && file.inode.flags & FS_APPEND_FL != 0 {
            return Err(EACCES);
        }
        match file.for_mapping() {
            Some(_) if offset.saturating_add(size) > i64::MAX as u64 => return Err(EOVERFLOW),
            Some(file) if shared => return Ok(Source::SharedFile { file, offset, may_write }),
            Some(file) => return Ok(Source::File { file, offset }),
            None if file.inode.device == device::ZERO => {}
            None => return Err(ENODEV),
        }
    }
    if !shared {
        return Ok(Source::Zeros);
    }
    // Shared memory is a file with no name, so that a page touched after fork is still one page.
    let (pages, name) = (Rc::new(PageCache::anonymous(size)), Rc::new("/dev/zero (deleted)"));
    Ok(Source::SharedFile { file: MappedFile { pages, name }, offset: 0, may_write })
}

fn place(space: &AddressSpace, address: u64, size: u64, flags: u32) -> SysResult {
    let start = page_down(address);
    let is_free = space.is_free(start..start.saturating_add(size));
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0 {
        if is_free { Ok(start) } else { space.find_room(size) }
    } else if address > USER_END - size {
        Err(ENOMEM)
    } else if address != start {
        Err(EINVAL)
    } else if address < LOWEST_ADDRESS {
        Err(EPERM)
    } else if flags & MAP_FIXED_NOREPLACE != 0 && !is_free {
        Err(EEXIST)
    } else {
        Ok(address)
    }
}

/// Like Linux, this overcommits: it refuses only a mapping that could never fit in memory.
pub fn check_affordable(space: &AddressSpace, new: &Mapping, reserve: bool) -> Result<(), Errno> {
    let staying =
        |old: &Mapping| old.size() - old.end.min(new.end).saturating_sub(old.start.max(new.start));
    let exceeds = |resource: u32, counts: fn(&Mapping) -> bool| {
        let limit = || caller::limit(resource);
        counts(new)
            && limit() != UNLIMITED
            && space.mappings_from(0).filter(|old| counts(old)).map(staying).sum::<u64>()
                + new.size()
                > limit()
    };
    let is_hopeless = reserve && new.is_data() && new.size() / PAGE_SIZE > frames::total_pages();
    if exceeds(RLIMIT_MEMLOCK, |mapping| mapping.marks.is_locked) && !caller::user().is_root() {
        Err(EAGAIN)
    } else if is_hopeless || exceeds(RLIMIT_AS, |_| true) || exceeds(RLIMIT_DATA, Mapping::is_data)
    {
        Err(ENOMEM)
    } else {
        Ok(())
    }
}

pub fn sys_munmap(address: u64, length: u64) -> SysResult {
    let range = pages(address, length).ok().filter(|range| !range.is_empty()).ok_or(EINVAL)?;
    caller::memory().lock().unmap(range).map(|()| 0)
}

pub fn sys_mprotect(address: u64, length: u64, protection: u32) -> SysResult {
    if protection & !(PROT_READ | PROT_WRITE | PROT_EXEC | PROT_SEM) != 0 {
        return Err(EINVAL);
    }
    let (memory, range, rights) = (caller::memory(), pages(address, length)?, rights(protection));
    let mut space = memory.lock();
    // Making memory writable makes it data.
    if caller::limit(RLIMIT_DATA) != UNLIMITED
        && let Some(old) = space.find(address).filter(|old| !old.is_data())
    {
        check_affordable(
            &space,
            &Mapping { start: address, end: range.end, rights, ..old.clone() },
            false,
        )?;
    }
    space.protect(range, rights).map(|()| 0)
}

/// An address and a length from a program, as whole pages of the lower half.
pub fn pages(address: u64, length: u64) -> Result<Range<u64>, Errno> {
    if !address.is_multiple_of(PAGE_SIZE) {
        return Err(EINVAL);
    }
    let end = address.saturating_add(page_up(length));
    if end > USER_END && length > 0 { Err(ENOMEM) } else { Ok(address..end) }
}
