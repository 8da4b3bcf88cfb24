//! A system call that only this project has, so that a check can give `for_each_page` any range.

use alloc::vec::Vec;
use arch::uaccess::UserPtr;

use super::SysResult;
use crate::process::caller;

/// Returns how many pages overlap the range, and stores the addresses of the first four.
pub fn sys_list_pages(start: u64, end: u64, first_four: UserPtr) -> SysResult {
    let (mut pages, limit) = (Vec::new(), start.saturating_add(1 << 20).min(arch::USER_END));
    caller::memory().lock().table.list_pages(start.min(limit)..end.min(limit), &mut pages);
    let four: [u64; 4] = core::array::from_fn(|index| pages.get(index).copied().unwrap_or(0));
    first_four.write(&four)?;
    Ok(pages.len() as u64)
}
