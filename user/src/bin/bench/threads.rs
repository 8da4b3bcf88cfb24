//! The rows about threads. There is no C library here, so this has what pthreads would do.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use linux_raw_sys::general::*;
use user::{PAGE, map_pages, syscall};

use crate::Bench;

const THREAD: u32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

/// Not 0 while the thread that was made last is running. The kernel clears it, and wakes its waiter.
static IS_RUNNING: AtomicU32 = AtomicU32::new(0);
/// Whose turn it is: 0 for the first thread, and 1 for the other.
static TURN: AtomicU32 = AtomicU32::new(0);

pub fn make_and_join(bench: &Bench, sleepers: usize) {
    extern "C" fn sleeper() {
        static NEVER: AtomicU32 = AtomicU32::new(0);
        wait_while(&NEVER, 0, FUTEX_PRIVATE_FLAG);
    }
    extern "C" fn nothing() {}

    let stacks = new_stacks(sleepers + 1);
    for index in 1..=sleepers {
        assert!(start(sleeper, stacks + index * PAGE, 0));
    }
    bench.measure(50, || {
        IS_RUNNING.store(1, SeqCst);
        let started = start(nothing, stacks, CLONE_CHILD_CLEARTID);
        wait_while(&IS_RUNNING, started as u32, 0);
        started
    });
}

pub fn take_turns(bench: &Bench) {
    extern "C" fn other() {
        loop {
            wait_while(&TURN, 0, FUTEX_PRIVATE_FLAG);
            pass_turn(0);
        }
    }
    assert!(start(other, new_stacks(1), 0));
    bench.measure(500, || {
        pass_turn(1);
        wait_while(&TURN, 1, FUTEX_PRIVATE_FLAG);
        true
    });
}

fn pass_turn(to: u32) {
    TURN.store(to, SeqCst);
    futex(&TURN, FUTEX_WAKE | FUTEX_PRIVATE_FLAG, 1);
}

fn wait_while(word: &AtomicU32, value: u32, flags: u32) {
    while value == word.load(SeqCst) {
        futex(word, FUTEX_WAIT | flags, value);
    }
}

fn futex(word: &AtomicU32, operation: u32, value: u32) {
    // SAFETY: the kernel only reads the word.
    unsafe {
        syscall(__NR_futex, &[word.as_ptr() as usize, operation as usize, value as usize, 0])
    };
}

/// Each is a page. Returns the top of the first.
fn new_stacks(count: usize) -> usize {
    map_pages(count, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize + PAGE
}

fn start(work: extern "C" fn(), stack: usize, flags: u32) -> bool {
    // SAFETY: no other thread has that stack.
    unsafe { clone(THREAD | flags, stack, work, IS_RUNNING.as_ptr()) > 0 }
}

/// The new thread returns from the call on an empty stack, so it can't go on in compiled code.
#[unsafe(naked)]
unsafe extern "C" fn clone(
    flags: u32,
    stack: usize,
    work: extern "C" fn(),
    tid: *mut u32,
) -> isize {
    naked_asm!(
        "mov r10, rcx; mov eax, {clone}; syscall",
        "test eax, eax; jz 2f; ret",
        "2: call rdx",
        "xor edi, edi; mov eax, {exit}; syscall",
        clone = const __NR_clone,
        exit = const __NR_exit,
    )
}
