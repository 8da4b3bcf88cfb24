//! Under `--schedule` the kernel counts a program's instructions by QEMU's clock. But when the machine stops at a
//! breakpoint or after a step, QEMU takes it to be idle, and moves the clock on until the timer fires. This works
//! out how far the clock has jumped, and keeps that out of the kernel's count. See arch/src/icount.rs.

use goblin::elf::{Elf, program_header::PT_LOAD};

use super::session::Session;
use crate::symbols::demangle_auto;

#[derive(Clone)]
pub struct Clock {
    /// The physical addresses of the kernel's variables with these names.
    fires_at: u64,
    left_at: u64,
    entered_at: u64,
    /// How far the clock is ahead of QEMU's count of instructions.
    ahead: u64,
    /// The time that it last jumped to, and the count of instructions at which it should have got there.
    last_jump: (u64, u64),
}

impl Clock {
    /// None for the kernel in a lab folder from 0.2.0, which counts single steps.
    pub fn of(kernel: &[u8]) -> Option<Clock> {
        let elf = Elf::parse(kernel).ok()?;
        Some(Clock {
            fires_at: physical_address(&elf, "::icount::FIRES_AT")?,
            left_at: physical_address(&elf, "::clock::LEFT_AT")?,
            entered_at: physical_address(&elf, "::clock::ENTERED_AT")?,
            ahead: 0,
            last_jump: (0, 0),
        })
    }
}

fn physical_address(elf: &Elf, name: &str) -> Option<u64> {
    // The compiler may add a suffix.
    let is_it = |mangled: &str| demangle_auto(mangled.into(), None).contains(name);
    let symbol =
        elf.syms.iter().find(|symbol| elf.strtab.get_at(symbol.st_name).is_some_and(is_it))?;
    let mut segments = elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD);
    let segment =
        segments.find(|segment| segment.vm_range().contains(&(symbol.st_value as usize)))?;
    Some(segment.p_paddr + (symbol.st_value - segment.p_vaddr))
}

// Each of these returns None when QEMU has gone.
impl Session {
    /// The machine has stopped by itself, and not because it was interrupted.
    pub(super) fn undo_jump(&mut self) -> Option<()> {
        let Some(mut clock) = self.clock.clone() else { return Some(()) };
        let count = self.monitor.lock().instructions()?;
        let (now, fires_at) = (count + clock.ahead, self.read_word(clock.fires_at)?);
        if fires_at <= now {
            return Some(());
        }
        let jump = fires_at - now;
        let left_at = self.read_word(clock.left_at)? as u32;
        let entered_at = self.read_word(clock.entered_at)? as u32;
        // Only the time from leaving the kernel to entering it is counted.
        if (now as u32).wrapping_sub(left_at) < (now as u32).wrapping_sub(entered_at) {
            let later = left_at.wrapping_add(jump as u32).swap_bytes();
            self.ask_physically(&format!("M{:x},4:{later:08x}", clock.left_at))?;
        }
        (clock.ahead, clock.last_jump) = (clock.ahead + jump, (fires_at, count + jump));
        self.clock = Some(clock);
        Some(())
    }

    /// Should the timer interrupt the program before its next instruction? QEMU takes no interrupt in a step.
    pub(super) fn is_timer_due(&mut self) -> Option<bool> {
        let Some(clock) = self.clock.clone() else { return Some(false) };
        let count = self.monitor.lock().instructions()?;
        let (fires_at, (jumped_to, due_at)) = (self.read_word(clock.fires_at)?, clock.last_jump);
        Some(if fires_at == jumped_to { count >= due_at } else { count + clock.ahead >= fires_at })
    }
}
