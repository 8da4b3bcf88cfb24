//! The same clock, read without the kernel and then through it. usage: vdso [READS]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let reads = number_argument(1, "the number of reads", 3, 1 << 30);
    let read_clock = vdso::clock_gettime();

    let mut time = timespec { tv_sec: 0, tv_nsec: 0 };
    for _ in 0..reads {
        read_clock(CLOCK_MONOTONIC, &mut time);
    }
    println!("{reads} reads by the vDSO, the last {}.{:09}", time.tv_sec, time.tv_nsec);

    let earlier = (time.tv_sec, time.tv_nsec);
    for _ in 0..reads {
        time = clock_gettime(CLOCK_MONOTONIC);
    }
    println!("{reads} reads by system call, the last {}.{:09}", time.tv_sec, time.tv_nsec);
    assert!(earlier <= (time.tv_sec, time.tv_nsec), "the two clocks disagree");
}
