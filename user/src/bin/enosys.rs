//! A system call is only a number. usage: enosys [NUMBER]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let unused = number_argument(1, "the number to try", 9999, u32::MAX as usize) as u32;
    for number in [__NR_getpid, unused] {
        // SAFETY: with every argument 0, no call has anywhere to write.
        let result = unsafe { raw_syscall(number, [0; 6]) };
        println!("call {number} left {result} in {}", machine::RESULT_REGISTER);
    }
}
