//! Calls the wrapper in ../wrapper.rs. usage: try write|six|errno|large|stale|kept NUMBER
//!
//! It makes its own calls by hand, so that it can report on a wrapper that does not work yet.

#![no_std]
#![no_main]

use core::{arch::asm, fmt::Write};
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let number = number_argument(2, "a number", 5, 255);
    let file = by_hand(__NR_open, [c"file".as_ptr() as usize, (O_RDWR | O_CREAT) as usize, 0o600]);
    // SAFETY: the calls read only `main` and the byte of the file that is mapped.
    let result = unsafe {
        match start::argument(1).unwrap_or_default().to_bytes() {
            b"write" => syscall(__NR_write, &[file, main as *const () as usize, number]),
            b"six" => {
                by_hand(__NR_lseek, [file, PAGE, 0]);
                by_hand(__NR_write, [file, &raw const number as usize, 1]);
                match syscall(__NR_mmap, &[0, PAGE, PROT_READ as usize, MAP_PRIVATE as usize, file, PAGE]) {
                    failure @ ..=0 => failure,
                    address => *(address as *const u8) as isize,
                }
            }
            b"large" => syscall(__NR_lseek, &[file, number << 32, 0]) >> 32,
            b"kept" => {
                // If the compiler thinks that these two survive a call, it leaves them where they are.
                let (mut rcx, mut r11) = (number, number);
                asm!("", inout("rcx") rcx, inout("r11") r11);
                raw_syscall(__NR_getpid, [0; 6]);
                asm!("", inout("rcx") rcx, inout("r11") r11);
                if rcx == number { r11 as isize } else { rcx as isize }
            }
            b"stale" => [number, file].map(|fd| syscall(__NR_close, &[fd]))[1],
            _ => syscall(__NR_close, &[number]),
        }
    };
    _ = writeln!(Stdout, "returned {result}, errno {}", errno());
    // SAFETY: there is no such call, but the kernel sees its registers.
    unsafe { syscall(1000, &[number, 1001, 1002, 1003, 1004, 1005]) };
    by_hand(__NR_exit_group, [0; 3]);
}

fn by_hand(number: u32, [a, b, c]: [usize; 3]) -> usize {
    let result;
    // SAFETY: no call here writes to memory.
    unsafe { asm!("syscall", inout("rax") number as usize => result, in("rdi") a, in("rsi") b, in("rdx") c, out("rcx") _, out("r11") _) };
    result
}

struct Stdout;

impl Write for Stdout {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        by_hand(__NR_write, [1, text.as_ptr() as usize, text.len()]);
        Ok(())
    }
}
