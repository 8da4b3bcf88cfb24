//! The only way in which a system call touches a program's memory.
//!
//! A program's pointer can be bad in two ways. It may point at the kernel's memory, and the CPU
//! would allow that, since the copy runs in ring 0: so we check the range. Or its page may be
//! missing or read-only: then the CPU faults, and we recover. Both give EFAULT.

use core::arch::x86_64::__cpuid_count;
use core::arch::{asm, global_asm};
use x86_64::registers::control::{Cr4, Cr4Flags};

use crate::address_space::is_user_range;
use crate::table::{EFAULT, Errno};

global_asm!(include_str!("uaccess.s"));

unsafe extern "C" {
    fn copy_user(to: *mut u8, from: *const u8, count: usize) -> usize;
    // Labels inside it. Only their addresses are used.
    static copy_user_may_fault: u8;
    static copy_user_fixup: u8;
}

/// Makes the CPU catch the kernel's own mistakes. With SMEP, ring 0 can't run code in a user page.
/// With SMAP, it can't read or write one, except between `stac` and `clac`.
pub fn init() {
    let features = __cpuid_count(7, 0).ebx; // older CPUs have neither
    let mut cr4 = Cr4::read();
    cr4.set(Cr4Flags::SUPERVISOR_MODE_EXECUTION_PROTECTION, features & (1 << 7) != 0);
    cr4.set(Cr4Flags::SUPERVISOR_MODE_ACCESS_PREVENTION, features & (1 << 20) != 0);
    // SAFETY: the CPU has these features, and only `copy` touches user pages.
    unsafe { Cr4::write(cr4) };
}

pub fn copy_from_user(to: &mut [u8], from: u64) -> Result<(), Errno> {
    if !is_user_range(from, to.len() as u64) {
        return Err(EFAULT);
    }
    // SAFETY: `to` is ours to write, and `from` is in the program's half.
    unsafe { copy(to.as_mut_ptr(), from as *const u8, to.len()) }
}

pub fn copy_to_user(to: u64, from: &[u8]) -> Result<(), Errno> {
    if !is_user_range(to, from.len() as u64) {
        return Err(EFAULT);
    }
    // SAFETY: `from` is ours to read, and `to` is in the program's half.
    unsafe { copy(to as *mut u8, from.as_ptr(), from.len()) }
}

/// # Safety
///
/// Each range must be a valid buffer of the kernel's, or lie in the program's half of memory.
unsafe fn copy(to: *mut u8, from: *const u8, count: usize) -> Result<(), Errno> {
    // Without SMAP, `stac` and `clac` are invalid opcodes.
    let has_smap = Cr4::read().contains(Cr4Flags::SUPERVISOR_MODE_ACCESS_PREVENTION);
    // SAFETY: the copy can change only what the caller allows, and a fault leads to the fix-up.
    unsafe {
        if has_smap {
            asm!("stac");
        }
        let left = copy_user(to, from, count);
        if has_smap {
            asm!("clac");
        }
        if left == 0 { Ok(()) } else { Err(EFAULT) }
    }
}

/// If the instruction at `rip` is allowed to fault, returns where to resume. Linux has a whole table
/// of such pairs, which it calls the exception table.
pub fn fixup(rip: u64) -> Option<u64> {
    if rip == &raw const copy_user_may_fault as u64 {
        Some(&raw const copy_user_fixup as u64)
    } else {
        None
    }
}
