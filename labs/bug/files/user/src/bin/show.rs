//! Your demonstration. It must exit with 0 on a sound kernel, and do anything else on this one.

#![no_std]
#![no_main]

use core::arch::asm;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    // SAFETY: say here why what you do is harmless on a sound kernel.
    let is_sound = unsafe { true };
    exit(if is_sound { 0 } else { 1 });
}
