//! Calls one of the exercises. usage: try parse TEXT | try copy ROOM COUNT | try transfer AMOUNT [same] | try swap NUMBER
//! | try add BYTE | try descriptor NUMBER | try kind

#![no_std]
#![no_main]

#[path = "../exercises.rs"]
mod exercises;

use core::cell::RefCell;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let word = |index: usize| start::argument(index).unwrap_or_default().to_bytes();
    let number = |index: usize| number_argument(index, "a number", 1, 255);
    match word(1) {
        b"parse" => println!("{:?}", exercises::parse(word(2))),
        b"copy" => {
            let mut to = [0; 255];
            let count = exercises::copy_what_fits(&mut to[..number(2)], &[1; 255][..number(3)]);
            println!("returned {count}, copied {}", to.iter().filter(|byte| **byte == 1).count());
        }
        b"transfer" => {
            let (from, other) = (RefCell::new(number(2) as u64), RefCell::new(0));
            exercises::transfer(&from, if word(3) == b"same" { &from } else { &other }, number(2) as u64);
            println!("{} and {}", from.borrow(), other.borrow());
        }
        b"add" => println!("{} and {}", exercises::add_bytes(&[number(2) as u8; 100_000]), exercises::add_bytes(&[])),
        b"descriptor" => {
            let fd = number(2) as u64;
            println!("{:?}", [fd, fd + (7 << 32), 0, fd + (1 << 31), u64::MAX].map(exercises::to_descriptor));
        }
        b"kind" => println!("{:?}", [Some(0), Some(31), Some(32), Some(255), None].map(exercises::kind_of_entry)),
        _ => {
            println!("the top byte is {}", exercises::swap_bytes(number(2) as u64) >> 56);
            let swapped = exercises::swap_bytes(0x0102_0304_0506_0708);
            assert!(swapped == 0x0807_0605_0403_0201, "0x0102030405060708 became {swapped:#018x}");
        }
    }
}
