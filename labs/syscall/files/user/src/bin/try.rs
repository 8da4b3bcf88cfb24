//! Makes the new call. usage: try TEXT

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let (text, mut answer) = (start::argument(1).unwrap_or_default().to_bytes(), 0u64);
    // SAFETY: the call writes only the answer.
    match unsafe { syscall(50<<digit>>, &[text.as_ptr() as usize, text.len(), &raw mut answer as usize]) } {
        -1 => println!("it failed, with errno {}", errno()),
        result => println!("it returned {result}, and the answer is {answer}"),
    }
}
