//! The vDSO for ARM64. lib.rs says what a vDSO is. This one also has the code that a signal handler
//! returns to, which on x86-64 the C library supplies.

#![no_std]
#![cfg(target_arch = "aarch64")]

#[path = "../../abi/src/clock.rs"]
mod clock;

use clock::{Clock, NANOS_PER_SECOND};
use core::arch::{asm, naked_asm};

const SYS_CLOCK_GETTIME: u64 = 113;
const SYS_RT_SIGRETURN: u64 = 139;
const CLOCK_REALTIME: i32 = 0;
const CLOCK_MONOTONIC: i32 = 1;

/// Seconds and nanoseconds, since 1970 or since boot.
fn now(is_date: bool) -> [u64; 2] {
    let (page, ticks): (*const Clock, u64);
    // SAFETY: vdso.ld puts the symbol on the clock's page, which is readable and never changes. The kernel
    // lets EL0 read the counter, and `isb` keeps the CPU from reading it early.
    let clock: &Clock = unsafe {
        asm!("adr {}, clock_page", "isb", "mrs {}, cntvct_el0", out(reg) page, out(reg) ticks, options(nostack));
        &*page
    };
    let nanos = clock.nanos_since_boot(ticks) + if is_date { clock.date_at_boot } else { 0 };
    [nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND]
}

#[unsafe(no_mangle)]
extern "C" fn __kernel_clock_gettime(id: i32, time: &mut [u64; 2]) -> i64 {
    let mut result: i64 = 0;
    match id {
        CLOCK_REALTIME | CLOCK_MONOTONIC => *time = now(id == CLOCK_REALTIME),
        // SAFETY: the call writes only to `time`. Only the kernel knows these clocks.
        _ => unsafe {
            asm!("svc #0", in("x8") SYS_CLOCK_GETTIME, inlateout("x0") id as i64 => result, in("x1") time, options(nostack))
        },
    }
    result
}

#[unsafe(no_mangle)]
extern "C" fn __kernel_gettimeofday(
    time: Option<&mut [u64; 2]>,
    zone: Option<&mut [i32; 2]>,
) -> i64 {
    let [seconds, nanos] = now(true);
    if let Some(time) = time {
        *time = [seconds, nanos / 1000];
    }
    if let Some(zone) = zone {
        *zone = [0, 0];
    }
    0
}

/// Debuggers and C++'s unwinder know a signal frame by just these two instructions.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn __kernel_rt_sigreturn() {
    naked_asm!("mov x8, {}", "svc #0", const SYS_RT_SIGRETURN)
}
