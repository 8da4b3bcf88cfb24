//! What a page fault has to do besides, when the mapping is of a file.

use abi::errno::{EINVAL, ENOMEM, ENOSPC, Errno};
use abi::{PAGE_SIZE, trace::NoPage};
use alloc::collections::BTreeSet;
use arch::frames::{self, Frame};
use arch::{PageTable, Rights};
use core::ptr;

use super::{Access, Mapping, Memory, PageCache, Refusal, evict, page_down};
use crate::{process, trace};

/// Brings the page into memory, where it stays for as long as the caller holds it.
pub(super) fn fetch(memory: &Memory, address: u64) -> Result<Frame, Refusal> {
    let mapping = memory.lock().find(address).cloned().ok_or(Refusal::NoMapping)?;
    let (file, offset) = mapping.file_at(page_down(address)).ok_or(Refusal::NoSuchPage)?;
    if offset >= file.pages.size() {
        trace::no_page(NoPage::PastTheEnd);
        return Err(Refusal::NoSuchPage);
    }
    // A page that is mapped can't be evicted, and the file may be larger than memory.
    if PageCache::free_pages() == 0
        && file.pages.store.is_some()
        && file.pages.pages_in_memory() > frames::total_pages() / 8
    {
        let space = memory.lock();
        space
            .mappings_from(0)
            .filter(|it| !it.marks.is_locked)
            .for_each(|it| unmap_cached(&space.table, it, &file.pages));
        drop(space);
        evict::all();
    }
    file.pages.page(offset / PAGE_SIZE).map_err(|errno| refuse(errno, &file.pages))
}

/// Private copies stay.
fn unmap_cached(table: &PageTable, mapping: &Mapping, pages: &PageCache) {
    let Some(start) = offset_in(mapping, pages) else { return };
    let mut offset = start;
    while let Some((index, frame)) = pages.next_page(offset / PAGE_SIZE)
        && index * PAGE_SIZE - start < mapping.size()
    {
        let page = mapping.start + (index * PAGE_SIZE - start);
        if table.frame_at(page) == Some(frame) {
            table.unmap(page..page + PAGE_SIZE);
        }
        offset = (index + 1) * PAGE_SIZE;
    }
}

/// The kernel hears nothing of a store into a writable page. So a shared page is read-only until its first
/// write, which sets the file's time, finds the page room on the disk and has it written back. Returns
/// whether the page has to be made writable again now.
pub(super) fn catch_first_write(
    memory: &Memory,
    page: u64,
    access: Access,
) -> Result<bool, Refusal> {
    let space = memory.lock();
    if !space.table.rights_at(page).write {
        return Ok(false);
    }
    let Some(mapping) = space.find(page).filter(|it| it.is_shared()) else {
        return Ok(false);
    };
    let (file, offset) = mapping.file_at(page).ok_or(Refusal::NoMapping)?;
    let (file, index) = (file.clone(), offset / PAGE_SIZE);
    if file.pages.is_anonymous || file.pages.is_lent(index) {
        return Ok(false);
    }
    if access == Access::Write && file.pages.store.is_none() {
        file.name.note_store();
        return Ok(false);
    }
    space.table.protect(page..page + PAGE_SIZE, read_only(mapping));
    drop(space);
    let Some(store) = file.pages.store.as_ref().filter(|_| access == Access::Write) else {
        return Ok(false);
    };
    store.reserve(index).map_err(|errno| refuse(errno, &file.pages))?;
    file.pages.lend(index);
    store.expect_store();
    file.name.note_store();
    Ok(true)
}

fn read_only(mapping: &Mapping) -> Rights {
    Rights { read: true, write: false, ..mapping.rights }
}

/// Tells the trace why the file has no page to give.
fn refuse(errno: Errno, pages: &PageCache) -> Refusal {
    trace::no_page(match errno {
        ENOSPC if pages.store.is_some() => NoPage::DiskIsFull,
        ENOSPC => NoPage::FilesFillMemory,
        ENOMEM => NoPage::OutOfMemory,
        EINVAL => NoPage::PastTheEnd,
        errno => NoPage::Failed(errno),
    });
    errno.into()
}

/// Wherever these of a file's pages are mapped for writing.
pub(super) fn write_protect(pages: &PageCache, indexes: &BTreeSet<u64>) {
    for memory in process::all_memories() {
        let space = memory.lock();
        for mapping in space.mappings_from(0).filter(|it| it.is_shared() && it.rights.write) {
            let Some(start) = offset_in(mapping, pages) else { continue };
            for index in indexes.range(start / PAGE_SIZE..(start + mapping.size()) / PAGE_SIZE) {
                let page = mapping.start + (index * PAGE_SIZE - start);
                space.table.protect(page..page + PAGE_SIZE, read_only(mapping));
            }
        }
    }
}

/// Where the mapping starts in the file, if it is a mapping of these pages.
fn offset_in(mapping: &Mapping, pages: &PageCache) -> Option<u64> {
    let (file, offset) = mapping.file_at(mapping.start)?;
    ptr::eq(&*file.pages, pages).then_some(offset)
}
