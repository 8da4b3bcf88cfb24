//! Takes memory back from the page cache. What came from a store can be fetched again, so the oldest
//! goes first. A page that is mapped or dirty goes to the back of the queue instead.

use alloc::{collections::VecDeque, rc::Weak};
use arch::frames;
use arch::sync::Lock;
use core::ops::Range;

use super::PageCache;
use crate::fs::ext3;

/// In the order in which they were fetched.
static QUEUE: Lock<VecDeque<(Weak<PageCache>, Range<u64>)>> = Lock::new(VecDeque::new());

pub(super) fn note(cache: &Weak<PageCache>, index: u64) {
    if let Some((last, pages)) = QUEUE.lock().back_mut()
        && last.ptr_eq(cache)
        && pages.end == index
        && pages.end - pages.start < 16
    {
        pages.end += 1;
        return;
    }
    // The queue takes heap, and some of it may be about files that have gone.
    if QUEUE.lock().len() as u64 > frames::total_pages() / 8 {
        look_at(2);
    }
    QUEUE.lock().push_back((cache.clone(), index..index + 1));
}

/// A little at a time, and before anything is refused for want of memory.
pub fn keep_some_free() {
    if frames::free_pages() < frames::total_pages() / 7 {
        look_at(4);
    }
}

/// Returns whether any memory came free. It may sleep.
pub fn all() -> bool {
    let free = frames::free_pages();
    ext3::write_back();
    let count = QUEUE.lock().len();
    look_at(count);
    frames::free_pages() > free
}

#[cold]
fn look_at(count: usize) {
    let mut queue = QUEUE.lock();
    for _ in 0..count {
        let Some((cache, pages)) = queue.pop_front() else { return };
        if cache.upgrade().is_some_and(|cache| !cache.evict(pages.clone())) {
            queue.push_back((cache, pages));
        }
    }
}
