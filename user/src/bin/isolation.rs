//! A process can reach neither the kernel nor another process.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use user::*;

static VALUE: AtomicU32 = AtomicU32::new(1);

#[unsafe(no_mangle)]
fn main() {
    println!("load from the kernel: {}", wait(spawn(|| machine::load(KERNEL_ADDRESS))));
    // SAFETY: it is never carried out.
    let jump = || unsafe { machine::jump(KERNEL_ADDRESS) };
    println!("jump into the kernel: {}", wait(spawn(jump)));

    wait(spawn(|| {
        VALUE.store(2, Relaxed);
        println!("child:  {:p} holds {}", &VALUE, VALUE.load(Relaxed));
    }));
    println!("parent: {:p} holds {}", &VALUE, VALUE.load(Relaxed));
}
