//! One entry of the system call table, and how table.rs makes the entries.

use abi::call::{Description, Kind};
use abi::errno::ENOSYS;
use alloc::vec::Vec;
use arch::{UserContext, uaccess::UserPtr};

use super::CALLS;
use crate::syscall::SysResult;

#[derive(Clone, Copy)]
pub struct Call {
    pub number: u32,
    /// Takes the arguments from the program's registers, and calls the `sys_` function.
    pub handler: fn(&UserContext) -> SysResult,
    // The rest is only for showing the call in a trace.
    pub name: &'static str,
    pub function: &'static str,
    pub arguments: &'static [Kind],
    pub result: Kind,
}

/// Makes a `Call`. For `call!(__NR_close, sys_close, [Fd])`, its handler is:
///
/// ```text
/// |user| sys_close(Arguments::of(user).next(Fd))
/// ```
///
/// `$(…),*` repeats its contents once for each kind in the row, so the function gets that many arguments.
macro_rules! call {
    ($number:ident, $function:path, [$($kind:ident),*]) => {
        Call {
            number: $number,
            handler: |user| {
                let mut _arguments = call::Arguments::of(user); // `_`, since a call may have none
                $function($(_arguments.next($kind)),*)
            },
            name: stringify!($number),
            function: stringify!($function),
            arguments: &[$($kind),*],
            result: Long,
        }
    };
}

/// The entry for every number that has no call. A machine that lacks a call gives it this number too.
const NO_CALL: Call = Call {
    number: u32::MAX,
    handler: |_| Err(ENOSYS),
    name: "",
    function: "",
    arguments: &[],
    result: Kind::Long,
};

/// Puts each row at the index of its number, as `[__NR_read] = …` does in C. The compiler runs this function.
pub const fn by_number(rows: &[Call]) -> [Call; 512] {
    let mut table = [NO_CALL; 512];
    let mut index = 0;
    while index < rows.len() {
        let row = rows[index];
        if row.number != NO_CALL.number {
            assert!(table[row.number as usize].name.is_empty(), "two calls have one number");
            table[row.number as usize] = row;
        }
        index += 1;
    }
    table
}

impl Call {
    pub const fn returns(self, result: Kind) -> Call {
        Call { result, ..self }
    }
}

/// The six argument registers, to be taken in order.
pub struct Arguments {
    registers: [u64; 6],
    taken: usize,
}

impl Arguments {
    pub fn of(user: &UserContext) -> Arguments {
        Arguments { registers: user.arguments(), taken: 0 }
    }

    /// Takes the next register and casts it to `T`, the type that the `sys_` function declares for this argument. The
    /// compiler makes one copy of this function for each such type. The kind is not used here.
    pub fn next<T: FromRegister>(&mut self, _: Kind) -> T {
        self.taken += 1;
        T::from_register(self.registers[self.taken - 1])
    }
}

/// A cast from a register. As in C, the upper half of a 32-bit argument is ignored.
pub trait FromRegister {
    fn from_register(value: u64) -> Self;
}

#[rustfmt::skip]
mod casts {
    use super::{FromRegister, UserPtr};

    impl FromRegister for i32     { fn from_register(value: u64) -> i32     { value as i32 } }
    impl FromRegister for u32     { fn from_register(value: u64) -> u32     { value as u32 } }
    impl FromRegister for i64     { fn from_register(value: u64) -> i64     { value as i64 } }
    impl FromRegister for u64     { fn from_register(value: u64) -> u64     { value } }
    impl FromRegister for usize   { fn from_register(value: u64) -> usize   { value as usize } }
    impl FromRegister for UserPtr { fn from_register(value: u64) -> UserPtr { UserPtr(value) } }
}

// For the trace, and for /proc/syscalls.

pub fn argument_kinds(number: u64) -> &'static [Kind] {
    CALLS.get(number as u32 as usize).map_or(&[], |call| call.arguments)
}

pub fn describe() -> Vec<Description> {
    let describe = |call: &Call| Description {
        number: call.number,
        name: call.name.trim_start_matches("__NR_").into(),
        arguments: call.arguments.to_vec(),
        result: call.result,
        handler: call.function.into(),
    };
    CALLS.iter().filter(|call| call.number != NO_CALL.number).map(describe).collect()
}
