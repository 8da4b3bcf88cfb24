//! The experiments behind the labs' checks and the quiz. usage: probe GROUP WHICH [NUMBER...]
//!
//! Most print `ok`, or else what they saw instead.

#![no_std]
#![no_main]

mod calls;
mod entry;
mod faults;
mod memory;
mod time;
mod workload;

use core::sync::atomic::AtomicUsize;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let (group, which) = (word(1), word(2));
    match group {
        "all" => all_sound(),
        "entry" => entry::run(which),
        "pointer" => calls::pointer(which),
        "new-call" => calls::new_call(which),
        "fault" => faults::run(which),
        "memory" => memory::run(which),
        "time" => time::run(which),
        "workload" => workload::run(which),
        _ => unknown(),
    }
}

/// What lab 10 may have broken. It does not say which, since finding that is the lab.
fn all_sound() {
    let null = open(c"/dev/null", O_WRONLY, 0) as usize;
    let is_sound =
        [511, 512, 513, u32::MAX].iter().all(|number| raw(*number, &[]) == -(ENOSYS as isize))
            && entry::changed_register().is_none()
            && raw(__NR_write, &[null, KERNEL_ADDRESS, KERNEL_ADDRESS.wrapping_neg() + number(3)])
                == -(EFAULT as isize)
            && entry::with_the_direction_flag() == "ok";
    println!("{}", if is_sound { "ok" } else { "one of the four does not hold" });
}

fn word(index: usize) -> &'static str {
    start::argument(index).and_then(|word| word.to_str().ok()).unwrap_or_default()
}

fn number(index: usize) -> usize {
    number_argument(index, "a number", 42, usize::MAX)
}

fn unknown() -> ! {
    print(2, format_args!("there is no such probe\n"));
    exit(2)
}

/// Stops at the first difference.
fn check(what: &str, got: isize, wanted: isize) {
    if got != wanted {
        println!("{what}: got {got}, and should get {wanted}");
        exit(0);
    }
}

fn check_ending(what: &str, child: isize, wanted: &str) {
    let ending = wait(child);
    if ending != wanted {
        println!("{what}: its end was `{ending}`, and should be `{wanted}`");
        exit(0);
    }
}

fn raw(number: u32, arguments: &[usize]) -> isize {
    // SAFETY: every probe passes either a bad address, or memory that it has set aside for the call.
    unsafe {
        raw_syscall(number, core::array::from_fn(|index| *arguments.get(index).unwrap_or(&0)))
    }
}

fn fresh_pages(count: usize) -> &'static mut [u8] {
    // SAFETY: the mapping is new, and is never unmapped whole.
    unsafe {
        core::slice::from_raw_parts_mut(
            map_pages(count, PROT_READ | PROT_WRITE, MAP_PRIVATE),
            count * PAGE,
        )
    }
}

/// A page that a child shares with its parent.
fn shared_word() -> &'static AtomicUsize {
    // SAFETY: a fresh page is aligned and all zeros.
    unsafe { &*map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED).cast() }
}

/// The end of a good page that has no page after it.
fn edge() -> usize {
    let edge = map_pages(2, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize + PAGE;
    raw(__NR_munmap, &[edge, PAGE]);
    edge
}
