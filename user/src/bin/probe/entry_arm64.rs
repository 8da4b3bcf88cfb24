//! The way in and out. These can't count on a system call to come back, so they report by an exception,
//! with a word in X0.

use core::arch::{asm, naked_asm};
use user::*;

use crate::{check, exit_with_six_arguments, handler_runs, number, raw, unknown, verdict, witness};

pub fn run(which: &str) {
    match which {
        "quiet" => verdict("ok"),
        "exit" => exit_with_six_arguments(),
        "round-trip" => {
            witness::finished();
            round_trip()
        }
        "returns" => verdict(if getpid() == 2 && raw(9999, &[]) == -38 { "ok" } else { "x0" }),
        "stack" => verdict(if survives_a_bad_stack() { "ok" } else { "sp" }),
        "flags" => verdict(if keeps_flags_across_a_sleep() { "ok" } else { "pstate" }),
        "signal" => verdict(if handler_runs() { "ok" } else { "pc" }),
        // Enough to overflow a kernel stack that each call leaves a frame on, but too few for the timer to fire.
        "many" => verdict(if (0..250).all(|_| getpid() == 2) { "ok" } else { "x0" }),
        "interrupted" => {
            check(
                "X0 and X1, after a loop that the timer interrupts",
                spin_holding([70, 71]),
                [70, 71],
            );
            crate::time::run("turns")
        }
        _ => unknown(),
    }
}

/// Gives each register but X0 and X8 the value 0x1000 plus its number, and sets the flags N and C. Then it
/// crosses twice, with no instruction between.
#[unsafe(naked)]
extern "C" fn round_trip() -> ! {
    naked_asm!(
        "mov x0, #0xa0000000; msr nzcv, x0",
        ".irp n, 0,1,2,3,4,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
        "mov x\\n, #0x1000 + \\n",
        ".endr",
        "mov x8, {getuid}; svc #0; udf #0",
        getuid = const __NR_getuid,
    )
}

/// For 30 million instructions, which is several time slices when instructions are counted.
fn spin_holding([mut x0, mut x1]: [usize; 2]) -> [usize; 2] {
    // SAFETY: it only counts.
    unsafe {
        asm!("2: subs x2, x2, #1; b.ne 2b", inout("x0") x0, inout("x1") x1, inout("x2") 15_000_000usize => _)
    };
    [x0, x1]
}

/// SP is the program's own business, and may hold anything. Another process has one too.
fn survives_a_bad_stack() -> bool {
    let (bad, mut after) = (16 * number(3), 0);
    spawn(|| ());
    // SAFETY: nothing uses the stack while SP is away from it.
    unsafe {
        asm!("mov x9, sp; mov sp, {bad}; svc #0; mov {after}, sp; mov sp, x9", bad = in(reg) bad, after = inout(reg) after,
             in("x8") __NR_sched_yield as usize, out("x0") _, out("x9") _);
    }
    after == bad
}

/// While it sleeps, other exceptions overwrite SPSR_EL1.
fn keeps_flags_across_a_sleep() -> bool {
    let (time, mut flags) = ([0usize, 1_000_000], 0xb000_0000u64);
    // SAFETY: the call only reads `time`.
    unsafe {
        asm!("msr nzcv, {0}; svc #0; mrs {0}, nzcv", inout(reg) flags, in("x8") __NR_nanosleep as usize,
             inout("x0") time.as_ptr() => _, in("x1") 0);
    }
    flags == 0xb000_0000
}
