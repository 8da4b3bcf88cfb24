//! A program's start, and what it finds on its stack.

use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use core::{ffi::CStr, ptr};

use crate::{exit, print};

static STACK: AtomicPtr<usize> = AtomicPtr::new(ptr::null_mut());

// SAFETY: each lesson defines it so.
unsafe extern "Rust" {
    safe fn main();
}

pub(crate) extern "C" fn start(stack: *mut usize) -> ! {
    STACK.store(stack, Relaxed);
    main();
    exit(0)
}

/// The stack holds argc, the arguments, 0, the environment, 0, and the auxiliary vector.
fn word(index: usize) -> usize {
    // SAFETY: the callers stop at the zeros that end each list.
    unsafe { *STACK.load(Relaxed).add(index) }
}

/// argv and envp.
pub fn vectors() -> (*const usize, *const usize) {
    let stack = STACK.load(Relaxed);
    (stack.wrapping_add(1), stack.wrapping_add(word(0) + 2))
}

/// Counted from 1, as in argv.
pub fn argument(index: usize) -> Option<&'static CStr> {
    // SAFETY: the kernel put a string there.
    (index < word(0)).then(|| unsafe { CStr::from_ptr(word(1 + index) as *const _) })
}

pub fn number_argument(index: usize, meaning: &str, default: usize, most: usize) -> usize {
    let Some(text) = argument(index) else { return default };
    match text.to_str().ok().and_then(|text| text.parse().ok()) {
        Some(number) if (1..=most).contains(&number) => number,
        _ => {
            print(
                2,
                format_args!(
                    "argument {index} is {meaning}, from 1 to {most}, but it was {text:?}\n"
                ),
            );
            exit(2)
        }
    }
}

pub fn auxiliary_value(key: u32) -> Option<usize> {
    let start = (word(0) + 2..).find(|index| word(*index) == 0)? + 1;
    let mut keys = (start..).step_by(2).take_while(|index| word(*index) != 0);
    keys.find(|index| word(*index) == key as usize).map(|index| word(index + 1))
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    print(2, format_args!("{info}\n"));
    exit(101)
}
