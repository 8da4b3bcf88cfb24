//! Single-stepping: the CPU traps after one of a program's instructions, as it does for a debugger. It has two uses.
//! A seeded schedule counts the program's instructions, and not the kernel's, so tracing a run does not change it.
//! `ringside crash` stops a program after each store through a mapping.

use arch::{UserContext, sync::Global};

use crate::task::{scheduler, seeded};
use crate::{fs::ext3, signal};

/// Where the program was let go for one instruction, and some of its registers.
#[derive(Clone, Copy)]
struct Step {
    address: u64,
    registers: [u64; 6],
    is_counted: bool,
}

static STEP: Global<Option<Step>> = Global::new(None);

/// If not, there is no need to call `enter`.
pub fn is_on() -> bool {
    seeded::is_on() || STEP.get().is_some()
}

/// On the way out. A program that is being stepped by its own debugger is left to that.
pub fn leave(user: &mut UserContext) {
    let is_counted = seeded::must_count();
    if (is_counted || ext3::is_store_due()) && !user.is_stepping() {
        user.set_stepping(true);
        STEP.set(Some(Step { address: user.pc(), registers: user.arguments(), is_counted }));
    }
}

/// On the way in. Returns the address of the instruction that it has run, if that was a step.
pub fn enter(user: &mut UserContext) -> Option<u64> {
    scheduler::request_work();
    let Step { address, registers, is_counted } = STEP.take()?;
    let has_run = user.has_stepped() || user.is_in_call();
    // So a signal frame, a child and a trace all get the program's own flags.
    if !has_run || !is_counted {
        user.set_stepping(false);
        return has_run.then_some(address);
    }
    if let Err(info) = user.finish_step(address) {
        signal::force(info);
    }
    // An instruction that repeats traps each time round, and emulators differ over how often. It counts once.
    if user.pc() != address || user.arguments() == registers {
        seeded::count_step();
    }
    Some(address)
}
