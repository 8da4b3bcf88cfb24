//! Which ring am I in? The low two bits of CS say.

#![no_std]
#![no_main]

use core::arch::asm;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let cs: u16;
    // SAFETY: any ring may read CS. Only a crossing can change its ring.
    unsafe { asm!("mov {:x}, cs", out(reg) cs) };
    println!("my CS is {cs:#x}, so I run in ring {}", cs & 3);
    getpid();
}
