//! The programs that run when there is no ramdisk.

use core::arch::global_asm;
use core::slice;

global_asm!(include_str!("demo.s"));

// Labels in demo.s. Only their addresses are used.
unsafe extern "C" {
    static demo_start: u8;
    static demo_end: u8;
}

/// It has the same form as a ramdisk.
pub fn archive() -> &'static [u8] {
    let (start, end) = (&raw const demo_start, &raw const demo_end);
    // SAFETY: all that lies between the labels is read-only data.
    unsafe { slice::from_raw_parts(start, end as usize - start as usize) }
}
