//! The classic system calls, one file for each family: arguments in, and a result or an errno out.
//! table.rs gives each its number.

pub mod attributes;
pub mod descriptor;
pub mod identity;
pub mod io;
pub mod layouts;
pub mod memory;
pub mod names;
pub mod open;
pub mod poll;
pub mod process;
pub mod signal;
pub mod status;
pub mod time;
pub mod timespec;
pub mod vectored;

use abi::errno::Errno;

/// What a handler returns. In one, `?` means "if that failed, fail with the same errno".
pub type SysResult = Result<u64, Errno>;
