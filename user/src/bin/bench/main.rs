//! The program behind `ringside bench`. The very same file runs on Linux.
//! usage: bench time|fastest|count FILE_TO_FSYNC|- ROW...
//!
//! For each row it prints the name, the user and system microseconds, and then for each batch the
//! picoseconds of one operation. With `fastest`, a batch is timed by the fastest of ten parts of it, which a busy
//! host hardly changes.

#![no_std]
#![no_main]

mod disk;
mod files;
mod programs;
mod rows;
mod threads;

use core::ffi::CStr;
use user::*;

const BATCHES: usize = 5;

pub struct Bench {
    name: &'static str,
    /// Counted instructions don't vary, so a few rounds do.
    is_counting: bool,
    parts: usize,
    fsync_path: &'static CStr,
    read_clock: vdso::ClockFunction,
}

#[unsafe(no_mangle)]
fn main() {
    let word = |index: usize| start::argument(index).and_then(|word| word.to_str().ok());
    match word(1) {
        Some("exit") => return,
        Some("cat") => return cat(),
        Some("time" | "fastest" | "count") => {}
        _ => return println!("this program is for `ringside bench` to run"),
    }
    let (fsync_path, read_clock) = (start::argument(2).unwrap_or(c"-"), vdso::clock_gettime());
    if getpid() == 1 {
        bring_up_loopback();
        disk::mount();
    }
    for name in (3..).map_while(word) {
        // In a child, so that one row's memory and descriptors don't weigh on the next.
        let (is_counting, parts) =
            (word(1) == Some("count"), if word(1) == Some("fastest") { 10 } else { 1 });
        let bench = Bench { name, is_counting, parts, fsync_path, read_clock };
        assert_eq!(wait(spawn(|| rows::run(&bench))), "exited");
    }
    println!("done");
    // When process 1 ends Linux panics, and may lose what it has not printed yet.
    while getpid() == 1 {
        sleep(1000);
    }
}

/// On Linux that is process 1's job.
fn bring_up_loopback() {
    const SET_FLAGS: usize = 0x8914;
    let mut request = [0u8; 40];
    (request[0], request[1], request[16]) = (b'l', b'o', 1);
    // SAFETY: that is a whole `struct ifreq`.
    unsafe { syscall(__NR_ioctl, &[net::socket() as usize, SET_FLAGS, request.as_ptr() as usize]) };
}

fn cat() {
    let mut block = [0; 65536];
    while let count @ 1.. = read(0, &mut block) {
        write(1, &block[..count as usize]);
    }
}

impl Bench {
    fn nanos(&self) -> i64 {
        let mut time = timespec { tv_sec: 0, tv_nsec: 0 };
        (self.read_clock)(CLOCK_MONOTONIC, &mut time);
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    }

    /// `operation` returns whether it worked, so that a failure can't pass for speed.
    fn measure(&self, rounds: usize, mut operation: impl FnMut() -> bool) {
        let rounds = if self.is_counting { rounds.min(4096) } else { rounds };
        let before = cpu_microseconds();
        let rounds = rounds.div_ceil(self.parts);
        let mut time_part = |_| {
            let start = self.nanos();
            for _ in 0..rounds {
                assert!(operation(), "{} failed", self.name);
            }
            (self.nanos() - start) * 1000 / rounds as i64
        };
        let batches =
            [(); BATCHES].map(|()| (0..self.parts).map(&mut time_part).min().unwrap_or(0));
        let ([user, system], [a, b, c, d, e]) = (cpu_microseconds(), batches);
        println!(
            "row {} {} {} {a} {b} {c} {d} {e}",
            self.name,
            user - before[0],
            system - before[1]
        );
    }
}
