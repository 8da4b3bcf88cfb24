//! ARM64, on QEMU's `virt` board. Start with entry.s and entry.rs.

#[macro_use]
mod system_register;

mod boot;
pub mod console;
pub mod cpu;
mod emulate;
mod entry;
mod exception;
mod exclusive;
mod fpu;
mod gic;
pub(crate) mod icount;
mod inspect;
pub mod irq;
pub(crate) mod kernel_map;
pub(crate) mod mmu;
mod panic;
pub(crate) mod pci;
pub mod registers;
mod signal_frame;
pub(crate) mod switch;
mod user_context;

pub use crate::devices::{channel::Channel, disk::Disk};
pub use crate::{context::Context, page_table::PageTable};
pub use kernel_map::USER_END;
pub(crate) use kernel_map::{DIRECT_MAP, KERNEL_STACKS, direct, map_device};
pub use user_context::UserContext;

use core::arch::global_asm;

pub const MACHINE_NAME: &str = "aarch64";
pub const ELF_MACHINE: u16 = linux_raw_sys::elf_uapi::EM_AARCH64 as u16;
/// How many bytes `svc` has, like every instruction.
pub const CALL_LENGTH: u64 = 4;
pub static VDSO: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/vdso.so"));

// SAFETY: these follow the C calling convention, and touch only the bytes that they are given.
global_asm!(include_str!("uaccess.s"), include_str!("string.s"));

// SAFETY: as declared in uaccess.s.
unsafe extern "C" {
    pub(crate) fn copy_user(to: *mut u8, from: *const u8, count: usize) -> usize;
    pub(crate) fn clear_user(to: *mut u8, count: usize) -> usize;
}
