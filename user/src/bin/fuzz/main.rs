//! Tries to bring the kernel down from ring 3.
//!
//! usage: fuzz calls|code SEED COUNT     as root, in the guest only
//!        fuzz sweep [TABLE]
//!
//! Under `--icount`, the same command replays a run.

#![no_std]
#![no_main]

mod calls;
mod code;
mod sweep;
mod table;

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

const WORKERS: usize = 3;
const ROUND_MILLISECONDS: usize = 40;

/// xorshift64*.
#[derive(Clone)]
pub struct Random(u64);

impl Random {
    pub fn word(&mut self) -> usize {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        self.0.wrapping_mul(0x2545_f491_4f6c_dd1d) as usize
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.word() >> 16) % end
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub fn raw(number: u32, arguments: &[usize]) -> isize {
    // SAFETY: none at all: the caller is expendable.
    unsafe {
        raw_syscall(number, core::array::from_fn(|index| *arguments.get(index).unwrap_or(&0)))
    }
}

#[unsafe(no_mangle)]
fn main() {
    let mode = start::argument(1).unwrap_or_default().to_bytes();
    if mode == b"sweep" {
        return sweep::run(table::read(start::argument(2).unwrap_or(table::PATH)));
    }
    // Only ringside has this file, and anywhere else this program would do real harm.
    let table = table::read(table::PATH);
    assert!(
        getuid() == 0 && (mode == b"calls" || mode == b"code"),
        "usage: ringside run --uid 0 fuzz calls|code SEED COUNT"
    );
    let (seed, count) = (
        number_argument(2, "the seed", 1, usize::MAX),
        number_argument(3, "the count", 10_000, usize::MAX),
    );
    println!("seed {seed}");

    // SAFETY: a fresh page is aligned and all zeros.
    let done: &'static AtomicUsize =
        unsafe { &*map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED).cast() };
    let (mut random, mut total) =
        (Random((seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1), 0);
    while total < count {
        for _ in 0..WORKERS {
            let own = Random(random.word() as u64 | 1);
            spawn(|| {
                disarm();
                if mode == b"calls" { calls::run(own, table, done) } else { code::run(own, done) }
            });
        }
        sleep(ROUND_MILLISECONDS);
        kill(-1, SIGKILL);
        while raw(__NR_wait4, &[usize::MAX]) > 0 {}
        // A worker can scribble on the counter too.
        total += Some(done.swap(0, Relaxed)).filter(|round| *round < 1 << 20).unwrap_or(0);
    }
    println!("the kernel survived {total}");
}

/// A worker can neither kill its supervisor nor print.
fn disarm() {
    raw(__NR_setrlimit, &[RLIMIT_NPROC as usize, [40usize; 2].as_ptr() as usize]);
    raw(__NR_chdir, &[c"/tmp".as_ptr() as usize]);
    assert!(setuid(1000) == 0);
    (0..3).for_each(|fd| _ = close(fd));
}
