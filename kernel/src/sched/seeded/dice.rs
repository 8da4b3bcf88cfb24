//! What a seed decides: how long each time slice is, and which thread gets it.
//!
//! Some races need time slices of one instruction, and some of hundreds. Some need threads that keep in step, and
//! some need one to fall far behind. So a run goes through many styles, each drawn at random.

use alloc::rc::Rc;

use crate::{process::Thread, sched::Pid};

/// A style lasts for so many instructions, less some for each preemption, so that none uses up the credit.
const STYLE_LENGTH: u64 = 4000;
const STYLE_PER_PREEMPTION: u64 = 30;
const PREEMPTIONS_PER_DELAY: u64 = 12;
const LONGEST_DELAY: u64 = 2048;
/// A preemption takes QEMU as long as thousands of instructions do, so short time slices are rationed. Each
/// instruction adds one to a credit, and each preemption takes this much from it.
const PREEMPTION_COST: u64 = 100_000;
const FIRST_CREDIT: u64 = 3000 * PREEMPTION_COST;
/// While there is no credit.
const LONGEST_SLICE: u64 = 4_000_000;

#[derive(Default)]
pub struct Dice {
    state: u64,
    credit: u64,
    left_in_style: u64,
    /// A short time slice is at most two to this power.
    scale: u64,
    /// The order is random, and a preempted thread may be delayed. If not, it is round robin.
    is_shuffled: bool,
    delayed: Pid,
    left_in_delay: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Dice {
        // A short program may be over in a few hundred instructions, so the first style has short time slices.
        let mut dice = Dice {
            state: seed,
            credit: FIRST_CREDIT,
            left_in_style: STYLE_LENGTH,
            ..Dice::default()
        };
        (dice.scale, dice.is_shuffled) = (2 + dice.roll(3), dice.roll(4) == 0);
        dice
    }

    /// A number below `limit`. The generator is SplitMix64.
    fn roll(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.state;
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits ^ bits >> 31) % limit
    }

    /// In instructions. Each power of two is about as likely as another.
    pub fn time_slice(&mut self) -> u64 {
        if self.credit < PREEMPTION_COST {
            return 1 + self.roll(LONGEST_SLICE);
        }
        if self.left_in_style == 0 {
            self.left_in_style = STYLE_LENGTH;
            self.scale = 4 + self.roll(7);
            self.is_shuffled = self.roll(3) == 0;
        }
        let longest = 1 << self.roll(self.scale + 1);
        self.left_in_delay.max(1 + self.roll(longest))
    }

    /// They have run while another thread was ready.
    pub fn count(&mut self, instructions: u64) {
        self.credit += instructions;
        self.left_in_style = self.left_in_style.saturating_sub(instructions);
        self.left_in_delay = self.left_in_delay.saturating_sub(instructions);
    }

    pub fn note_preemption(&mut self, thread: Pid) {
        self.credit = self.credit.saturating_sub(PREEMPTION_COST);
        self.left_in_style = self.left_in_style.saturating_sub(STYLE_PER_PREEMPTION);
        if self.is_shuffled && self.roll(PREEMPTIONS_PER_DELAY) == 0 {
            (self.delayed, self.left_in_delay) = (thread, self.roll(LONGEST_DELAY));
        }
    }

    /// An index into `candidates`.
    pub fn pick(&mut self, candidates: &[Rc<Thread>]) -> usize {
        let count = candidates.len();
        let index = if self.is_shuffled { self.roll(count as u64) as usize } else { 0 };
        let is_delayed = self.left_in_delay > 0 && candidates[index].tid() == self.delayed;
        if is_delayed { (index + 1) % count } else { index }
    }
}
