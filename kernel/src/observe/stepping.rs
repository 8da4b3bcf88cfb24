//! Single-stepping: the CPU traps after one of a program's instructions, as it does for a debugger.
//! `ringside crash` uses it to stop a program after each store through a mapping.

use arch::{UserContext, sync::Global};

use crate::fs::ext3;
use crate::sched::scheduler;

/// The address of the instruction that is being single-stepped.
static STEP: Global<Option<u64>> = Global::new(None);

/// Before a return to the program. If a debugger is already single-stepping it, this does nothing.
pub fn leave(user: &UserContext) {
    if ext3::is_store_due() && !user.is_stepping() {
        user.set_stepping(true);
        STEP.set(Some(user.pc()));
    }
}

/// On entry. Returns the address of the instruction that the program has run, if that was a step.
pub fn enter(user: &UserContext) -> Option<u64> {
    let address = STEP.take()?;
    let has_run = user.has_stepped();
    // So a signal frame, a child and a trace all get the program's own flags.
    user.set_stepping(false);
    scheduler::request_work();
    has_run.then_some(address)
}
