//! The end of a panic's report: who called whom. The host puts names to the addresses.

use crate::machine::kernel_map::{is_mapped, kernel_code};
use crate::{USER_END, log};

/// A function starts by saving its caller's frame pointer, with its return address just above, and
/// pointing its own at the pair. So the pairs form a list.
pub fn print(pc: u64, mut frame_pointer: u64) {
    log!("backtrace:");
    log!("  at {pc:#x}");
    for _ in 0..32 {
        let is_there = is_mapped(frame_pointer) && is_mapped(frame_pointer.wrapping_add(8));
        if frame_pointer < USER_END || !frame_pointer.is_multiple_of(8) || !is_there {
            return;
        }
        // SAFETY: both words are mapped, and the kernel's.
        let [callers, return_address] = unsafe { *(frame_pointer as *const [u64; 2]) };
        if !kernel_code().contains(&return_address) {
            return;
        }
        log!("  at {:#x}", return_address - 1); // one byte back is inside the call
        frame_pointer = callers;
    }
}
