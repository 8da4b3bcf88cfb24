//! Small functions, each with one piece of Rust that the kernel leans on.

use core::{arch::asm, cell::RefCell};

#[derive(Debug, PartialEq)]
pub struct BadDigit(pub u8);

pub fn digit(byte: u8) -> Result<u64, BadDigit> {
    if byte.is_ascii_digit() { Ok((byte - b'0') as u64) } else { Err(BadDigit(byte)) }
}

/// The value of a decimal number, or the first byte that is not a digit.
pub fn parse(text: &[u8]) -> Result<u64, BadDigit> {
    let mut value = 0;
    for byte in text {
        value = value * 10 + digit(*byte)?;
    }
    Ok(value)
}

/// Copies as much of `from` as fits in `to`, and returns how much that was.
pub fn copy_what_fits(to: &mut [u8], from: &[u8]) -> usize {
    let count = to.len().min(from.len());
    to[..count].copy_from_slice(&from[..count]);
    count
}

/// Moves `amount` from one account to another. They may be the same account.
pub fn transfer(from: &RefCell<u64>, to: &RefCell<u64>, amount: u64) {
    *from.borrow_mut() -= amount;
    *to.borrow_mut() += amount;
}

/// The bytes of `value` in the opposite order, by the `bswap` instruction.
pub fn swap_bytes(mut value: u64) -> u64 {
    // SAFETY: it only changes the one register.
    unsafe { asm!("bswap {}", inout(reg) value) };
    value
}

/// The sum of the bytes, which may be far more than a byte can hold.
pub fn add_bytes(bytes: &[u8]) -> u64 {
    let mut total: u64 = 0;
    for byte in bytes {
        total += *byte as u64;
    }
    total
}

/// A file descriptor is a C `int`, so only the low 32 bits of its register count. `None` if it is negative.
pub fn to_descriptor(register: u64) -> Option<usize> {
    let number = register as i32;
    if number < 0 { None } else { Some(number as usize) }
}

/// "exception" for 0 to 31, "interrupt" for any higher vector, and "system call" if there is no vector.
pub fn kind_of_entry(vector: Option<u8>) -> &'static str {
    match vector {
        Some(0..=31) => "exception",
        Some(_) => "interrupt",
        None => "system call",
    }
}
