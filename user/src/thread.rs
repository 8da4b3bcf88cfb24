//! Threads, with none of what a C library would add.

use core::sync::atomic::AtomicU32;
use linux_raw_sys::general::*;

use crate::{PAGE, machine::clone, map_pages};

const THREAD: u32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

/// Returns its top.
pub fn new_stack() -> usize {
    const PAGES: usize = 16;
    map_pages(PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize + PAGES * PAGE
}

/// When the thread ends, the kernel sets `is_running` to 0 and wakes whoever waits on it.
///
/// # Safety
/// No other thread may be using the stack.
pub unsafe fn start(
    work: extern "C" fn(usize),
    argument: usize,
    stack: usize,
    is_running: Option<&'static AtomicU32>,
) -> bool {
    let flags = THREAD | if is_running.is_some() { CLONE_CHILD_CLEARTID } else { 0 };
    // SAFETY: as our caller promises.
    unsafe { clone(flags, stack, work, is_running, argument) > 0 }
}
