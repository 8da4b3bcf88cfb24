//! mremap: a mapping grows, shrinks or moves, and keeps its pages.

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
    place: u64,
) -> SysResult {
    let (size, has) = (page_up(new_length), |flag: u32| flags & flag != 0);
    let old = pages(address, old_length).map_err(|_| EINVAL)?;
    let must_move = has(MREMAP_FIXED | MREMAP_DONTUNMAP);
    if has(!(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP))
        || !(1..=USER_END).contains(&size)
        || (must_move && !has(MREMAP_MAYMOVE))
        || (has(MREMAP_DONTUNMAP) && size != old.end - old.start)
    {
        return Err(EINVAL);
    }
    let memory = caller::memory();
    let mut space = memory.lock();
    let mapping = space.find(address).ok_or(EFAULT)?.starting_at(address);
    let target = has(MREMAP_FIXED).then(|| pages(place, size)).transpose().map_err(|_| EINVAL)?;
    // With no old length it makes a second view, which only shared memory can have.
    if target.as_ref().is_some_and(|new| new.start < old.end && old.start < new.end)
        || (old.is_empty() && !mapping.is_shared())
    {
        return Err(EINVAL);
    }

    let kept = address..old.end.min(address + size);
    if kept.end < old.end {
        space.unmap(kept.end..old.end)?;
    }
    let more = Mapping { end: address + size, ..mapping.starting_at(kept.end) };
    if more.size() == 0 && !must_move {
        return Ok(address);
    }
    if kept.end > mapping.end {
        return Err(EFAULT);
    }
    check_affordable(&space, &more, true)?;
    if !must_move && space.is_free(more.range()) {
        return space.map(more).map(|()| address);
    }
    if !has(MREMAP_MAYMOVE) {
        return Err(ENOMEM);
    }

    let start = if has(MREMAP_FIXED) { place } else { space.find_room(size)? };
    let rights = Rights { write: false, ..mapping.rights };
    space.map(Mapping { start, end: start + size, ..mapping })?;
    let moved = share_pages(&space, kept.clone(), start, rights).and_then(|()| {
        if !has(MREMAP_DONTUNMAP) && !kept.is_empty() {
            return space.unmap(kept);
        }
        space.table.unmap(kept);
        Ok(())
    });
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
