//! Where a kernel was when it hung.

use std::{thread, time::Duration};

use crate::monitor::{Cpu, Monitor};
use crate::symbols::{Place, Symbols};

const MOST_FRAMES: usize = 16;
const SAMPLES: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stuck {
    pub is_halted: bool,
    interrupts_on: bool,
    /// Code addresses, from the function that never returns to its callers. The rest are 0.
    backtrace: [u64; MOST_FRAMES],
}

impl Stuck {
    /// At any one moment the CPU is likely to be in some function that the endless loop calls. So this takes
    /// several backtraces, and leaves out the frames in which they differ.
    pub(crate) fn find(monitor: &mut Monitor, cpu: Cpu) -> Stuck {
        let mut frames: Vec<u64> = vec![cpu.pc];
        if cpu.pc >> 63 == 1 {
            frames = monitor.backtrace().unwrap_or(frames);
        }
        for _ in 0..if cpu.is_halted || frames[0] >> 63 == 0 { 0 } else { SAMPLES } {
            thread::sleep(Duration::from_millis(1));
            let other = monitor.backtrace().unwrap_or_default();
            let pairs = frames.iter().rev().zip(other.iter().rev());
            // The first address that differs is still in a function that both have.
            let common = pairs.take_while(|(one, other)| one == other).count() + 1;
            if other.first().is_some_and(|pc| pc >> 63 == 1) {
                frames.drain(..frames.len().saturating_sub(common));
            }
        }
        let backtrace = std::array::from_fn(|index| frames.get(index).copied().unwrap_or(0));
        Stuck { is_halted: cpu.is_halted, interrupts_on: cpu.interrupts_on, backtrace }
    }

    /// What follows "the CPU was".
    pub fn describe(self, kernel: &[u8]) -> String {
        let interrupts = if self.interrupts_on { "on" } else { "off" };
        let pc = self.backtrace[0];
        if pc >> 63 == 0 && !self.is_halted {
            return format!(
                "still running, in the program, at {pc:#x}, with interrupts {interrupts}"
            );
        }
        let symbols = Symbols::new(kernel);
        let places_at = |address: &u64| -> Vec<Place> {
            symbols.as_ref().map_or(Vec::new(), |symbols| symbols.places(*address))
        };
        let mut text = if self.is_halted {
            format!("halted, with interrupts {interrupts}, and nothing came to wake it")
        } else {
            let place =
                places_at(&pc).first().map_or(format!("at {pc:#x}"), |place| format!("in {place}"));
            format!("still running, {place}, with interrupts {interrupts}")
        };
        // With interrupts on, a halted kernel is only idle.
        if !self.is_halted || !self.interrupts_on {
            text += "\nbacktrace:";
            for address in self.backtrace.iter().take_while(|address| **address != 0) {
                text.extend(
                    places_at(address).iter().map(|place| format!("\n  {address:#x}  {place}")),
                );
            }
        }
        text
    }
}
