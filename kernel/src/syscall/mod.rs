//! System calls. A program names a service by number, never by address, so it can reach only what
//! the table lists.

pub mod attributes;
pub mod descriptor;
pub mod identity;
pub mod io;
pub mod memory;
pub mod names;
pub mod open;
pub mod poll;
pub mod process;
pub mod signal;
pub mod status;
pub mod table;
pub mod time;

use abi::errno::{ENOSYS, Errno};
use abi::frame::TrapFrame;
use core::hint::cold_path;

use crate::arch::uaccess::UserPtr;

/// What a handler returns. In one, `?` means "if that failed, fail with the same errno".
pub type SysResult = Result<u64, Errno>;
/// What the table holds. It returns the new RAX.
pub type Handler = fn(&mut TrapFrame) -> u64;

/// Runs the call that RAX names, and returns the new RAX.
#[inline(always)]
pub fn dispatch(frame: &mut TrapFrame) -> u64 {
    // Unsigned, so that one comparison rules out negative numbers too. Linux reads only EAX.
    let number = frame.rax as u32 as usize;
    if number >= table::HANDLERS.len() {
        cold_path();
        return ENOSYS.to_register();
    }
    table::HANDLERS[number](frame)
}

#[inline(always)]
fn to_register(result: SysResult) -> u64 {
    match result {
        Ok(value) => value,
        Err(errno) => {
            cold_path();
            errno.to_register()
        }
    }
}

/// Turns a register into the type that a handler declares. As in C, the upper half of a 32-bit
/// argument is ignored.
pub trait FromRegister {
    fn from_register(value: u64) -> Self;
}

macro_rules! by_cast {
    ($($integer:ty),*) => {
        $(impl FromRegister for $integer {
            fn from_register(value: u64) -> $integer {
                value as $integer
            }
        })*
    };
}

by_cast!(i32, u32, i64, u64, usize);

impl FromRegister for UserPtr {
    fn from_register(value: u64) -> UserPtr {
        UserPtr(value)
    }
}
