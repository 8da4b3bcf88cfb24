//! The experiments behind the labs' checks and the quiz. usage: probe GROUP WHICH [NUMBER...]
//!
//! Most print `ok`, or else what they saw instead.

#![no_std]
#![no_main]

mod calls;
#[cfg_attr(target_arch = "x86_64", path = "entry_x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "entry_arm64.rs")]
mod entry;
mod faults;
mod memory;
mod time;
mod workload;

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let (group, which) = (word(1), word(2));
    match group {
        #[cfg(target_arch = "x86_64")]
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
#[cfg(target_arch = "x86_64")]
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

/// For a probe that can't count on a call to come back.
fn verdict(word: &str) -> ! {
    let mut bytes = [0; 8];
    bytes[..word.len()].copy_from_slice(word.as_bytes());
    machine::undefined(u64::from_le_bytes(bytes))
}

fn exit_with_six_arguments() {
    raw(__NR_exit_group, &[number(3), 1001, 1002, 1003, 1004, 1005]);
}

fn handler_runs() -> bool {
    static HANDLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: u32, _: &[usize; 3], _: &mut Context) {
        HANDLED.store(true, Relaxed);
    }
    catch(SIGUSR1, handler);
    kill(getpid(), SIGUSR1);
    HANDLED.load(Relaxed)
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
