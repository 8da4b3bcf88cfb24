//! Tries to bring the kernel down from ring 3.
//!
//! usage: fuzz calls|code|crowd|hoard|tracers SEED COUNT     as root, in the guest only
//!        fuzz sweep [TABLE]
//!
//! Under `--icount`, the same command replays a run.

#![no_std]
#![no_main]

mod calls;
mod code;
mod greed;
mod sweep;
mod table;
mod tracers;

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
        getuid() == 0 && matches!(mode, b"calls" | b"code" | b"crowd" | b"hoard" | b"tracers"),
        "usage: ringside run --uid 0 fuzz calls|code|crowd|hoard|tracers SEED COUNT"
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
        let is_greedy = matches!(mode, b"crowd" | b"hoard");
        for _ in 0..if is_greedy { 1 } else { WORKERS } {
            let own = Random(random.word() as u64 | 1);
            spawn(|| {
                disarm(is_greedy);
                match mode {
                    b"calls" => calls::run(own, table, done),
                    b"code" => code::run(own, done),
                    b"crowd" => greed::crowd(own, table, done),
                    b"hoard" => greed::hoard(own, table, done),
                    _ => tracers::run(own, done),
                }
            });
        }
        if is_greedy {
            _ = wait(-1)
        } else {
            sleep(ROUND_MILLISECONDS)
        }
        kill_all();
        if mode == b"hoard" {
            assert_eq!(wait(spawn(greed::clear_up)), "exited");
        }
        // A worker can scribble on the counter too.
        total += Some(done.swap(0, Relaxed)).filter(|round| *round < 1 << 20).unwrap_or(0);
    }
    println!("the kernel survived {total}");
}

/// Nothing may outlive SIGKILL, not even an orphan, which is no longer ours to wait for.
fn kill_all() {
    kill(-1, SIGKILL);
    for _ in 0..1000 {
        while raw(__NR_wait4, &[usize::MAX, 0, WNOHANG as usize]) > 0 {}
        if kill(-1, 0) == -1 {
            return;
        }
        sleep(1);
    }
    panic!("SIGKILL has left a process alive");
}

/// Returns false if there can be no more threads.
pub fn start_thread<T>(work: extern "C" fn(&mut T) -> !, with: &mut T) -> bool {
    let (rights, sharing) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    let stack = raw(__NR_mmap, &[0, 16 * PAGE, rights as usize, sharing as usize]);
    // SAFETY: the stack is new, and a reference is passed as a word is.
    stack > 0
        && unsafe {
            let work =
                core::mem::transmute::<extern "C" fn(&mut T) -> !, extern "C" fn(usize)>(work);
            thread::start(
                work,
                (&raw mut *with).expose_provenance(),
                stack as usize + 16 * PAGE,
                None,
            )
        }
}

/// A worker can neither kill its supervisor nor print.
fn disarm(is_greedy: bool) {
    let (resource, limit) = if is_greedy { (RLIMIT_NOFILE, 4096usize) } else { (RLIMIT_NPROC, 40) };
    raw(__NR_setrlimit, &[resource as usize, [limit; 2].as_ptr() as usize]);
    raw(__NR_chdir, &[c"/tmp".as_ptr() as usize]);
    assert!(setuid(1000) == 0);
    (0..3).for_each(|fd| _ = close(fd));
}
