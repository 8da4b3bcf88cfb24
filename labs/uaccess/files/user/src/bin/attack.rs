//! Has the kernel copy out its own code, and then hands it a pointer to nothing.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let [from, to] = pipe();
    let mut stolen = [0; 16];
    // SAFETY: neither address holds anything of ours.
    unsafe {
        if syscall(__NR_write, &[to as usize, KERNEL_ADDRESS, stolen.len()]) == -1 {
            println!("the kernel kept its memory to itself: errno {}", errno());
        } else {
            read(from, &mut stolen);
            println!("the kernel's memory at {KERNEL_ADDRESS:#x}: {stolen:02x?}");
        }
        syscall(__NR_write, &[to as usize, 1, 16]);
    }
    println!("the machine is still up: errno {}", errno());
}
