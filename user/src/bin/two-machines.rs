//! Four things that the same source does differently on x86-64 and on ARM64.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    write(1, b"hi\n");
    println!("find the page table: {}", wait(spawn(machine::find_the_page_table)));
    println!("load from address 0: {}", wait(spawn(|| machine::load(0))));
    let divide = || println!("1 / 0 is {}", machine::divide_one_by_zero());
    println!("divide by zero: {}", wait(spawn(divide)));
}
