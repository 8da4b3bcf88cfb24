//! Threads, with none of what a C library would add.

use core::arch::naked_asm;
use core::sync::atomic::AtomicU32;
use linux_raw_sys::general::*;

use crate::{PAGE, map_pages};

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

/// The new thread returns from the call on an empty stack, so it can't go on in compiled code.
#[unsafe(naked)]
unsafe extern "C" fn clone(
    flags: u32,
    stack: usize,
    work: extern "C" fn(usize),
    is_running: Option<&AtomicU32>,
    argument: usize,
) -> isize {
    naked_asm!(
        "mov r10, rcx; mov eax, {clone}; syscall",
        "test eax, eax; jz 2f; ret",
        "2: mov rdi, r8; call rdx",
        "xor edi, edi; mov eax, {exit}; syscall",
        clone = const __NR_clone,
        exit = const __NR_exit,
    )
}
