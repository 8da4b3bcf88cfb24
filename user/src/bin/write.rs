//! One write that works, and one that fails.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let result = write(1, b"hi");
    println!("\nthe wrapper returned {result}");

    let result = write(99, b"hi");
    println!("the wrapper returned {result}, and errno is {}", errno());
}
