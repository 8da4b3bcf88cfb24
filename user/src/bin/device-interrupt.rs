//! Input arrives in the middle of a sum. usage: device-interrupt [TERMS]

#![no_std]
#![no_main]

use core::hint::black_box;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let terms = number_argument(1, "the number of terms", 20_000_000, u32::MAX as usize) as u64;
    println!("adding up 1 to {terms}, again and again until there is input");
    while !has_input(0) {
        let mut sum = 0;
        for term in 1..=terms {
            sum += black_box(term);
        }
        assert_eq!(sum, terms * (terms + 1) / 2, "the interrupt disturbed the sum");
    }
    println!(
        "every sum was right, and the input was waiting: read returned {}",
        read(0, &mut [0; 100])
    );
}
