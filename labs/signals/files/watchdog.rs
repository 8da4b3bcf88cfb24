//! An ordinary program, on Rust's standard library and a C library. A timer's signal interrupts its sums and
//! its reads, and at the end the library's own handler catches an overflow of the stack.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{thread, time::Duration};

const SIGABRT: i32 = 6;
const SIGALRM: i32 = 14;

// SAFETY: as the C library declares them.
unsafe extern "C" {
    safe fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    safe fn ualarm(microseconds: u32, interval: u32) -> u32;
}

static TICKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn tick(_: i32) {
    black_box(black_box(2.0f64).sqrt());
    TICKS.fetch_add(1, SeqCst);
}

/// The library's handler reports the overflow, and then calls abort.
extern "C" fn aborted(_: i32) {
    witness::finished();
}

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { black_box([recurse(depth + 1); 64])[0] }
}

fn main() -> io::Result<()> {
    signal(SIGALRM, tick);
    ualarm(300, 300);
    let pi: f64 =
        (0..300_000).map(|n| if n % 2 == 0 { 4.0 } else { -4.0 } / (2 * n + 1) as f64).sum();
    println!("pi is {pi:.4}");

    let (mut reader, mut writer) = io::pipe()?;
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(5));
        writer.write_all(b"late")
    });
    let mut bytes = [0; 8];
    let (count, has_many_ticks) = (reader.read(&mut bytes)?, TICKS.load(SeqCst) > 10);
    println!("read gave {count}");
    println!("many ticks: {has_many_ticks}");
    if format!("{pi:.4}") == "3.1416" && count == 4 && has_many_ticks {
        signal(SIGABRT, aborted);
    }
    ualarm(0, 0);
    _ = thread::Builder::new().stack_size(64 << 10).spawn(|| recurse(0))?.join();
    Ok(())
}
