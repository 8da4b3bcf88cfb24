//! ARM64's part in counting a program's instructions.

pub(crate) use super::exclusive::{note_entry, prepare_step};
pub(crate) use super::irq::{start_timer, stop_timer};

use super::UserContext;

/// Those in entry.s that come after RESTORE_REGISTERS has read the clock.
pub const EXIT_INSTRUCTIONS: u64 = 6;

/// Those in entry.s, until SAVE_REGISTERS has read the clock.
pub fn entry_instructions(_: &UserContext) -> u64 {
    6
}

/// This timer takes its interrupt back when it is set again.
pub fn is_timer_pending() -> bool {
    false
}

pub fn registers(user: &UserContext) -> impl IntoIterator<Item = u64> {
    let frame = user.frame();
    frame.x.into_iter().chain([frame.sp, frame.pc, frame.pstate])
}
