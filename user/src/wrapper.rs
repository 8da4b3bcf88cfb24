//! The system call wrapper: all that stands between a C function such as `write` and the kernel.

#[cfg(target_arch = "x86_64")]
use core::arch::asm;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[cfg(target_arch = "aarch64")]
pub use crate::machine::raw_syscall;

static ERRNO: AtomicU32 = AtomicU32::new(0);

/// Returns RAX as the kernel left it.
///
/// # Safety
///
/// The kernel will write wherever the arguments tell it to.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn raw_syscall(number: u32, arguments: [usize; 6]) -> isize {
    let result: isize;
    // SAFETY: besides RAX, `syscall` changes only RCX and R11, where it keeps RIP and RFLAGS.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result, // the number goes in, and the result comes out
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            in("r8") arguments[4],
            in("r9") arguments[5],
            lateout("rcx") _, // overwritten, and we don't want the value
            lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Like C's `syscall`. The kernel knows nothing of errno: it returns the error negated, and the
/// wrapper turns that into -1 and a variable.
///
/// # Safety
///
/// As for `raw_syscall`.
#[inline(always)]
pub unsafe fn syscall(number: u32, arguments: &[usize]) -> isize {
    // A copy of the arguments, with zeros after them to make six.
    let registers = core::array::from_fn(|index| *arguments.get(index).unwrap_or(&0));
    // SAFETY: our caller's promise is passed on.
    let result = unsafe { raw_syscall(number, registers) };
    if (-4095..0).contains(&result) {
        ERRNO.store(-result as u32, Relaxed);
        return -1;
    }
    result
}

/// Why the last call that failed did.
pub fn errno() -> u32 {
    ERRNO.load(Relaxed)
}
