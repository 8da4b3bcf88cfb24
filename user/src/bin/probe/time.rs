//! Clocks, sleeping and taking turns.

use core::sync::atomic::Ordering::Relaxed;
use user::*;

use crate::{check, check_ending, number, shared_word, shared_words, succeed, unknown};

pub fn run(which: &str) {
    let count = number(3);
    match which {
        "sleep" => {
            let start = nanos_now();
            sleep(count);
            check(
                "milliseconds short of the time asked for",
                (count as isize - (nanos_now() - start) as isize / 1_000_000).max(0),
                0,
            );
        }
        "input" => {
            spin_through_ticks();
            // The host's answer to each comes by an interrupt.
            (0..3).for_each(|_| check("a read of an empty stdin", read(0, &mut [0]), 0));
        }
        "turns" => take_turns(2),
        "crowd" => take_turns(3),
        "sleeper" => sleep_beside_loops(),
        "alone" => spin_through_ticks(),
        "monotonic" => compare_clocks(CLOCK_MONOTONIC, count),
        "realtime" => compare_clocks(CLOCK_REALTIME, count),
        "cpu" => compare_clocks(CLOCK_PROCESS_CPUTIME_ID, 1),
        #[cfg(target_arch = "x86_64")]
        "seconds" => {
            let address = vdso::find(c"__vdso_time").unwrap_or_else(|| unknown());
            // SAFETY: that is this function's type.
            let time: extern "C" fn(Option<&mut isize>) -> isize =
                unsafe { core::mem::transmute(address) };
            let (mut copy, kernels) = (0, crate::raw(__NR_time, &[]));
            let seconds = time(Some(&mut copy));
            check("what time() stored", copy, seconds);
            check(
                "whole pairs of seconds away from the kernel's time",
                (time(None) - kernels) / 2,
                0,
            );
        }
        _ => unknown(),
    }
    succeed()
}

fn spin_through_ticks() {
    let end = nanos_now() + 25_000_000;
    while nanos_now() < end {}
}

/// A thread that wakes can have the CPU only if one of the loops loses it.
fn sleep_beside_loops() {
    let counters = &shared_words()[..2];
    let count_for_ever = |index: usize| loop {
        counters[index].fetch_add(1, Relaxed);
    };
    let children = [spawn(|| count_for_ever(0)), spawn(|| count_for_ever(1))];
    while counters.iter().any(|counter| counter.load(Relaxed) == 0) {
        sleep(5);
    }
    for child in children {
        kill(child, SIGKILL);
        check_ending("a child that loops", child, "killed by SIGKILL");
    }
}

/// Each waits for its turn in a loop with no system call, so only the timer can get them through.
fn take_turns(players: usize) {
    let turn = shared_word();
    let play = |me: usize| {
        for round in 0..2 {
            while turn.load(Relaxed) != round * players + me {}
            turn.fetch_add(1, Relaxed);
        }
    };
    (1..players).for_each(|me| _ = spawn(|| play(me)));
    play(0);
    (1..players).for_each(|_| _ = wait(-1));
}

/// The vDSO's readings must fall between two of the kernel's.
fn compare_clocks(id: u32, reads: usize) {
    let (read_clock, nanos) = (vdso::clock_gettime(), |time: timespec| {
        (time.tv_sec * 1_000_000_000 + time.tv_nsec) as isize
    });
    sleep(1200); // so that there are seconds as well as nanoseconds
    let (mut time, mut last) = (timespec { tv_sec: 0, tv_nsec: 0 }, nanos(clock_gettime(id)));
    for _ in 0..reads {
        check("the function's result", read_clock(id, &mut time) as isize, 0);
        check("whole seconds left in tv_nsec", time.tv_nsec as isize / 1_000_000_000, 0);
        check("nanoseconds behind the reading before", (last - nanos(time)).max(0), 0);
        last = nanos(time);
    }
    check("nanoseconds ahead of the kernel's clock", (last - nanos(clock_gettime(id))).max(0), 0);
}
