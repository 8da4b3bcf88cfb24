//! The vDSO: a small shared library that the kernel maps into every program. It runs in ring 3 and
//! reads the clock from a page that the kernel filled in, so asking the time needs no crossing.
//!
//! The kernel's build script compiles this file alone and links it with `vdso.ld`.

#![no_std]
#![cfg(target_arch = "x86_64")] // arm64.rs is the other machine's

#[path = "../../abi/src/clock.rs"]
mod clock;

use clock::{Clock, NANOS_PER_SECOND};
use core::arch::{asm, x86_64::_rdtsc};

const SYS_CLOCK_GETTIME: i64 = 228;
const CLOCK_REALTIME: i32 = 0;
const CLOCK_MONOTONIC: i32 = 1;

/// The kernel maps the clock's data in the page just below this library.
fn clock() -> &'static Clock {
    // SAFETY: vdso.ld puts the symbol on that page, which is readable and never changes.
    unsafe {
        let page: *const Clock;
        asm!("lea {}, [rip + clock_page]", out(reg) page, options(pure, nomem, nostack));
        &*page
    }
}

fn nanos_since_boot() -> u64 {
    // SAFETY: the kernel leaves CR4.TSD clear, so ring 3 may read the counter. The fence keeps the
    // CPU from reading it early, which could make time seem to step back.
    let tsc = unsafe {
        asm!("lfence", options(nostack, preserves_flags));
        _rdtsc()
    };
    clock().nanos_since_boot(tsc)
}

fn date() -> u64 {
    clock().date_at_boot + nanos_since_boot()
}

#[unsafe(no_mangle)]
extern "C" fn __vdso_clock_gettime(id: i32, time: &mut [u64; 2]) -> i64 {
    let nanos = match id {
        CLOCK_REALTIME => date(),
        CLOCK_MONOTONIC => nanos_since_boot(),
        _ => return ask_the_kernel(id, time),
    };
    *time = [nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND];
    0
}

/// Only the kernel knows the other clocks, such as the CPU time that a process has used.
fn ask_the_kernel(id: i32, time: &mut [u64; 2]) -> i64 {
    let result: i64;
    // SAFETY: the call writes only to `time`, and `syscall` changes only the registers named here.
    unsafe {
        asm!("syscall", inlateout("rax") SYS_CLOCK_GETTIME => result, in("rdi") id, in("rsi") time,
             lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

#[unsafe(no_mangle)]
extern "C" fn __vdso_gettimeofday(time: Option<&mut [u64; 2]>, zone: Option<&mut [i32; 2]>) -> i64 {
    if let Some(time) = time {
        let nanos = date();
        *time = [nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND / 1000];
    }
    if let Some(zone) = zone {
        *zone = [0, 0];
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn __vdso_time(copy: Option<&mut u64>) -> u64 {
    let seconds = date() / NANOS_PER_SECOND;
    if let Some(copy) = copy {
        *copy = seconds;
    }
    seconds
}
