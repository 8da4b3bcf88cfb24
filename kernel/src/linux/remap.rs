//! mremap, madvise and msync.

use abi::errno::*;
use alloc::vec::Vec;
use arch::{Rights, USER_END, heap};
use core::ops::Range;
use linux_raw_sys::general::*;

use crate::memory::{AddressSpace, Mapping, page_up};
use crate::process::caller;
use crate::syscall::SysResult;
use crate::syscall::memory::{check_affordable, pages};

pub fn sys_mremap(
    address: u64,
    old_length: u64,
    new_length: u64,
    flags: u32,
    _fixed: u64,
) -> SysResult {
    let size = page_up(new_length);
    if flags & !MREMAP_MAYMOVE != 0 || size == 0 || size > USER_END || old_length == 0 {
        return Err(EINVAL);
    }
    let old = pages(address, old_length).map_err(|_| EINVAL)?;
    let memory = caller::memory();
    let mut space = memory.lock();
    let mapping = space.find(address).ok_or(EFAULT)?.starting_at(address);
    if address + size <= old.end {
        return if address + size < old.end {
            space.unmap(address + size..old.end)
        } else {
            Ok(())
        }
        .map(|()| address);
    }
    if old.end > mapping.end {
        return Err(EFAULT);
    }

    let more = Mapping { end: address + size, ..mapping.starting_at(old.end) };
    check_affordable(&space, &more, true)?;
    if space.is_free(more.range()) {
        return space.map(more).map(|()| address);
    }
    if flags & MREMAP_MAYMOVE == 0 {
        return Err(ENOMEM);
    }
    let start = space.find_room(size)?;
    let rights = Rights { write: false, ..mapping.rights };
    space.map(Mapping { start, end: start + size, ..mapping })?;
    let moved = share_pages(&space, old.clone(), start, rights).and_then(|()| space.unmap(old));
    if moved.is_err() {
        space.unmap(start..start + size)?;
    }
    moved.map(|()| start)
}

fn share_pages(
    space: &AddressSpace,
    from: Range<u64>,
    to: u64,
    rights: Rights,
) -> Result<(), Errno> {
    let mut addresses = Vec::new();
    let most = space.table.pages().min((from.end - from.start) / abi::PAGE_SIZE);
    heap::make_room(&mut addresses, most as usize)?;
    space.table.list_pages(from.clone(), &mut addresses);
    for address in addresses {
        let frame = space.table.frame_at(address).ok_or(EFAULT)?;
        space.table.map(to + (address - from.start), frame, rights)?;
    }
    Ok(())
}

pub fn sys_madvise(address: u64, length: u64, advice: u32) -> SysResult {
    let discards = match advice {
        MADV_DONTNEED | MADV_FREE => true,
        // Only hints, which a kernel is free to pass over.
        MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_WILLNEED | MADV_HUGEPAGE
        | MADV_NOHUGEPAGE | MADV_DONTDUMP | MADV_DODUMP => false,
        _ => return Err(EINVAL),
    };
    let range = pages(address, length)?;
    let memory = caller::memory();
    if discards && !range.is_empty() {
        memory.lock().table.unmap(range.clone());
    }
    check_mapped(&memory.lock(), range)
}

/// A shared mapping is the file's own pages, so there is never anything to write back.
pub fn sys_msync(address: u64, length: u64, flags: u32) -> SysResult {
    if flags & !(MS_ASYNC | MS_SYNC | MS_INVALIDATE) != 0
        || flags & (MS_ASYNC | MS_SYNC) == MS_ASYNC | MS_SYNC
    {
        return Err(EINVAL);
    }
    check_mapped(&caller::memory().lock(), pages(address, length)?)
}

fn check_mapped(space: &AddressSpace, mut range: Range<u64>) -> SysResult {
    while !range.is_empty() {
        range.start = space.find(range.start).ok_or(ENOMEM)?.end;
    }
    Ok(0)
}
