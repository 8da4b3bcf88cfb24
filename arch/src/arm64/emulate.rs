//! Two kinds of instruction that the CPU refuses at EL0, and that Linux carries out for the program.

use abi::arm64::{TrapFrame, class, pstate};
use abi::trace::{Event, Level};

use super::{CALL_LENGTH, UserContext, exception};
use crate::{probe, signal::SigInfo, uaccess::UserPtr};

pub(super) fn is_wanted(frame: &TrapFrame) -> bool {
    frame.class() == class::WAIT || identity_read(frame).is_some()
}

/// Is the instruction an `mrs` from a register that says what the CPU is and has? If so, the number of
/// the register to put the answer in, and the answer.
fn identity_read(frame: &TrapFrame) -> Option<(usize, u64)> {
    if !matches!(frame.class(), class::UNKNOWN | class::SYSTEM_REGISTER) {
        return None;
    }
    let instruction = UserPtr(frame.pc).read::<u32>().ok().filter(|word| word >> 12 == 0xd5380)?;
    // The program hears of no feature that this kernel would have to save registers or keys for.
    let answer = match (instruction >> 8 & 15, instruction >> 5 & 7) {
        (0, 0) => read_register!("midr_el1"),
        (0, 5) => 1 << 31, // MPIDR_EL1: the first CPU
        (4, 0) => read_register!("id_aa64pfr0_el1") & 0xff_0000 | 0x11,
        (6, 0) => read_register!("id_aa64isar0_el1") & 0xf0ff_ffff_f0ff_fff0,
        (6, 1) => read_register!("id_aa64isar1_el1") & 0x00ff_f0ff_00ff_f00f,
        (0, 6) | (2..=7, _) => 0,
        _ => return None,
    };
    Some((instruction as usize & 31, answer))
}

impl UserContext {
    /// `wfi` would halt the CPU, so for a program it does nothing.
    pub fn emulate(&self) -> Result<(), SigInfo> {
        let mut frame = self.0.get();
        if frame.class() != class::WAIT {
            let (number, answer) =
                identity_read(&frame).ok_or_else(|| exception::signal_for(&frame))?;
            // Number 31 means "nowhere".
            if let Some(register) = frame.x.get_mut(number) {
                *register = answer;
            }
        }
        frame.pc = frame.pc.wrapping_add(CALL_LENGTH);
        frame.pstate &= !pstate::STEP; // that was the one instruction, if it is being stepped
        self.0.set(frame);
        probe::note(Level::Counts, || Event::Emulated);
        Ok(())
    }
}
