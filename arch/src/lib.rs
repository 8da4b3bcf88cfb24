//! Everything that touches the hardware. All of the kernel's assembly and `unsafe` are here, behind
//! functions that are safe whatever their caller does. This crate imports nothing from the kernel.
//!
//! Two facts keep it simple: there is one CPU, and the kernel runs with interrupts off except while
//! it idles. So kernel code is never interrupted in the middle of anything.

#![cfg_attr(target_os = "none", no_std)]
#![cfg_attr(not(target_os = "none"), allow(dead_code))]

extern crate alloc;

pub mod clock;
pub mod frames;
pub mod heap;
mod kernel;
pub mod probe;
mod rights;
pub mod signal;
pub mod sync;
pub mod uaccess;

// What both real machines share. Each finds the particulars of its own in `machine`.
#[cfg(target_os = "none")]
mod backtrace;
#[cfg(target_os = "none")]
mod context;
#[cfg(target_os = "none")]
mod devices;
#[cfg(target_os = "none")]
pub mod icount;
#[cfg(target_os = "none")]
mod page_table;
#[cfg(target_os = "none")]
mod pte;
#[cfg(target_os = "none")]
mod stack;

#[cfg(all(target_os = "none", target_arch = "x86_64"))]
mod x86_64;
#[cfg(all(target_os = "none", target_arch = "x86_64"))]
use self::x86_64 as machine;

#[cfg(all(target_os = "none", target_arch = "aarch64"))]
mod arm64;
#[cfg(all(target_os = "none", target_arch = "aarch64"))]
use self::arm64 as machine;

#[cfg(not(target_os = "none"))]
pub mod pretend;
#[cfg(not(target_os = "none"))]
use self::pretend as machine;
#[cfg(not(target_os = "none"))]
pub use pretend::icount;

pub use kernel::{Boot, Port, Trap};
pub use rights::Rights;
// What each machine has, under the same names.
pub use machine::{CALL_LENGTH, ELF_MACHINE, MACHINE_NAME, USER_END, VDSO};
pub use machine::{Channel, Context, Disk, PageTable, UserContext};
pub use machine::{console, cpu, irq, registers};

#[cfg(target_arch = "x86_64")]
pub use machine::tls;

/// Writes a line to the kernel's log, which `--kernel-log` shows.
#[macro_export]
macro_rules! log {
    ($($words:tt)*) => { $crate::console::log(format_args!($($words)*)) };
}
