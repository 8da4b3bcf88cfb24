//! The rows about threads. There is no C library here, so this has what pthreads would do.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use linux_raw_sys::general::*;
use user::{syscall, thread};

use crate::Bench;

/// Not 0 while the thread that was made last is running. The kernel clears it, and wakes its waiter.
static IS_RUNNING: AtomicU32 = AtomicU32::new(0);
/// Whose turn it is: 0 for the first thread, and 1 for the other.
static TURN: AtomicU32 = AtomicU32::new(0);

pub fn make_and_join(bench: &Bench, sleepers: usize) {
    extern "C" fn sleeper(_: usize) {
        static NEVER: AtomicU32 = AtomicU32::new(0);
        wait_while(&NEVER, 0, FUTEX_PRIVATE_FLAG);
    }
    extern "C" fn nothing(_: usize) {}

    (0..sleepers).for_each(|_| start(sleeper));
    let stack = thread::new_stack();
    bench.measure(50, || {
        IS_RUNNING.store(1, SeqCst);
        // SAFETY: the last thread to use this stack has ended.
        let started = unsafe { thread::start(nothing, 0, stack, Some(&IS_RUNNING)) };
        wait_while(&IS_RUNNING, started as u32, 0);
        started
    });
}

pub fn take_turns(bench: &Bench) {
    extern "C" fn other(_: usize) {
        loop {
            wait_while(&TURN, 0, FUTEX_PRIVATE_FLAG);
            pass_turn(0);
        }
    }
    start(other);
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

fn start(work: extern "C" fn(usize)) {
    // SAFETY: the stack is new.
    assert!(unsafe { thread::start(work, 0, thread::new_stack(), None) });
}
