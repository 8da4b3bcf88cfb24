//! Which mode am I in?

#![no_std]
#![no_main]

use core::arch::asm;
use user::*;

/// The low two bits of CS say.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
fn main() {
    let cs: u16;
    // SAFETY: any ring may read CS. Only a crossing can change its ring.
    unsafe { asm!("mov {:x}, cs", out(reg) cs) };
    println!("my CS is {cs:#x}, so I run in ring {}", cs & 3);
    getpid();
}

/// CurrentEL says, at every level but the lowest.
#[cfg(target_arch = "aarch64")]
#[unsafe(no_mangle)]
fn main() {
    // SAFETY: it only reads.
    match wait(spawn(|| unsafe { asm!("mrs x0, currentel", out("x0") _) })) {
        "exited" => println!("I may read CurrentEL, so I run above EL0"),
        ending => println!("my child read CurrentEL and was {ending}, so I run at EL0"),
    }
    getpid();
}
