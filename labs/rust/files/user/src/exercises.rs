//! Four small functions, each with one piece of Rust that the kernel leans on.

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
