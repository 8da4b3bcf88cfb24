//! Two endless loops that never call the kernel. usage: timer [MILLISECONDS]

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let milliseconds = number_argument(1, "the time in milliseconds", 40, 3_600_000);
    // SAFETY: a fresh page is aligned and all zeros.
    let counters: &[AtomicU64; 2] =
        unsafe { &*map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED).cast() };
    let children = [spawn(|| count_for_ever(&counters[0])), spawn(|| count_for_ever(&counters[1]))];

    sleep(milliseconds);
    while counters.iter().any(|counter| counter.load(Relaxed) == 0) {
        sleep(milliseconds);
    }
    for (child, counter) in children.into_iter().zip(counters) {
        kill(child, SIGKILL);
        wait(child);
        println!("process {child} counted to {}", counter.load(Relaxed));
    }
}

fn count_for_ever(counter: &AtomicU64) {
    for count in 1.. {
        counter.store(count, Relaxed);
    }
}
