//! Counts a program's instructions, and interrupts it after an exact number of them. This is for `--schedule`,
//! and works only under QEMU's `-icount`, where the clock and the timer tick once for each instruction.
//!
//! Both tick for the kernel's instructions too, so those have to be taken off.

use crate::clock::{ENTERED_AT, LEFT_AT};
use crate::machine::icount as machine;
use crate::sync::Global;
use crate::{Context, UserContext, cpu};

/// The stubs keep only 32 bits of the clock.
const LONGEST_WAIT: u64 = 1 << 30;

static IS_ON: Global<bool> = Global::new(false);
/// The tick for which the timer is set, or 0. The host reads it, in boot/src/gdb/clock.rs.
static FIRES_AT: Global<u64> = Global::new(0);
/// When `interrupt_after` set the timer, if that was the last thing that the kernel did.
static SET_AT: Global<Option<u64>> = Global::new(None);
/// How many of the kernel's instructions run after that. The compiler decides, so it is measured.
static LEAD: Global<Option<u64>> = Global::new(None);

/// What has to happen to the program's next instruction, if an interrupt is to make no difference to it.
pub enum NextStep {
    RunFreely,
    /// Run it alone, and then ask again.
    RunAlone,
    /// The kernel has done its work.
    Emulated,
}

/// Takes the timer over. From now on, `irq::set_timer` does nothing.
pub fn start() {
    IS_ON.set(true);
    cancel();
}

pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

/// How many instructions the program has run since it left the kernel. Call it once for each entry.
pub fn instructions_run(user: &UserContext) -> u64 {
    if let Some(set_at) = SET_AT.take() {
        let lead = LEFT_AT.get().wrapping_sub(set_at as u32) as u64 + machine::EXIT_INSTRUCTIONS;
        // A stop in a debugger can make it seem longer, but never shorter.
        LEAD.set(Some(lead.min(LEAD.get().unwrap_or(lead))));
    }
    let ticks = ENTERED_AT.get().wrapping_sub(LEFT_AT.get()) as u64;
    let count =
        ticks.saturating_sub(machine::EXIT_INSTRUCTIONS + machine::entry_instructions(user));
    machine::note_entry(user, count);
    count
}

/// Interrupts when the program has run `count` instructions, or sooner.
pub fn interrupt_within(count: u64) {
    let (now, count) = (cpu::ticks(), count.min(LONGEST_WAIT));
    // To set the timer costs more than a system call, so a setting that is early enough stays. It is made well
    // ahead of time, since a call may bring the end nearer by more than the instructions that the kernel runs for it.
    if !(now + 1..=now + count).contains(&FIRES_AT.get()) {
        set_timer(count / 2 + 1);
    }
}

/// Interrupts after exactly `count` instructions, except that the first time it comes at once. It must be the last
/// thing that the kernel does, and be called from one place, so that the return always takes as long.
#[inline(never)]
pub fn interrupt_after(count: u64) {
    let ticks = LEAD.get().map_or(1, |lead| lead + count.min(LONGEST_WAIT));
    if set_timer(ticks) {
        SET_AT.set(Some(FIRES_AT.get() - ticks));
    }
}

/// Call it before the CPU halts, or QEMU would move its clock on to the interrupt.
pub fn cancel() {
    machine::stop_timer();
    FIRES_AT.set(0);
}

/// Returns false if there is no need, since the timer's last interrupt is still to be taken.
fn set_timer(ticks: u64) -> bool {
    let is_pending = machine::is_timer_pending();
    if !is_pending {
        FIRES_AT.set(machine::start_timer(ticks));
    }
    !is_pending
}

/// Call it before each return to the program.
pub fn prepare_step(user: &UserContext) -> NextStep {
    machine::prepare_step(user)
}

/// The program's general registers, program counter and flags.
pub fn registers(user: &UserContext) -> impl IntoIterator<Item = u64> {
    machine::registers(user)
}

/// Reads up to a page of the running program's memory, as `Context::peek` does.
pub fn peek(address: u64, to: &mut [u8]) -> bool {
    Context::running().peek(address, to)
}
