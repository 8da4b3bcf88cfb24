//! Is the kernel in my page table? And what does a call cost? Run it with and without `--pti`.
//! usage: pti [CALLS]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let calls = number_argument(1, "the number of calls", 5000, 1 << 24);
    println!("load from the kernel: {}", wait(spawn(|| machine::load(KERNEL_ADDRESS))));

    let round = |_| fastest(calls, || _ = getppid());
    println!("getppid: {} ns", (0..3).map(round).min().unwrap_or(0));
}
