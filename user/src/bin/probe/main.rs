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

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use user::{checking::*, *};

#[unsafe(no_mangle)]
fn main() {
    witness::note_arguments(arguments_from(1));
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
    insist(is_sound, format_args!("one of the four does not hold"));
    succeed()
}

fn unknown() -> ! {
    print(2, format_args!("there is no such probe\n"));
    exit(2)
}

/// For a probe that can't count on a call to come back.
fn verdict(word: &str) -> ! {
    if word == "ok" {
        witness::finished();
    }
    let mut bytes = [0; 8];
    bytes[..word.len()].copy_from_slice(word.as_bytes());
    machine::undefined(u64::from_le_bytes(bytes))
}

fn exit_with_six_arguments() {
    witness::finished();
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
