//! Schedules that `ringside race` spells out, and what the kernel reports of a run under one.
//!
//! A moment in such a run is a number of steps. An instruction of the program is one step, a system call is
//! `CALL_STEPS` more, and a switch to another thread is `SWITCH_STEPS`. So steps are a measure of QEMU's work too.

use alloc::{boxed::Box, vec::Vec};
use core::ops::Range;
use serde::{Deserialize, Serialize};

use crate::trace::{Registers, Settings};

pub const CALL_STEPS: u64 = 1000;
pub const SWITCH_STEPS: u64 = 20_000;
/// A thread that never blocks runs for this many steps while another is ready.
pub const TIME_SLICE: u64 = 250_000;
/// After this many instructions in states that it has been in before, a thread is taken to be spinning.
pub const REPEATS_IN_A_SPIN: u32 = 100;
/// For `Switch::to`: the thread stays away until the next sleep has ended, and the sleeper runs first.
pub const SLEEPER: i32 = 0;

/// What the kernel needs to know besides `Launch::schedule`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scheduling {
    /// Any but `Plan::None` needs a seed too, for the program's random numbers.
    pub plan: Plan,
    /// The first program only executes the one that the schedule is for, so that a trace shows that execve.
    pub has_launcher: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Plan {
    /// `Launch::schedule` decides, or else the timer does.
    #[default]
    None,
    /// Threads run in the order in which they became ready, except at these moments.
    Follow(Vec<Switch>),
    /// Run the program once for each `ToGuest::Try`.
    Search,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Switch {
    pub at: u64,
    pub to: i32,
}

/// One run of a search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// In order of time.
    pub switches: Vec<Switch>,
    /// The kernel reports `Note::LimitReached` after this many steps.
    pub limit: u64,
    /// The steps in which the kernel reports instructions.
    pub observed: Range<u64>,
    pub trace: Settings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Note {
    /// The thread `chosen` runs next, and any of `others` could have.
    Chose {
        at: u64,
        chosen: i32,
        others: Vec<i32>,
        is_preemption: bool,
    },
    /// What could run in place of this thread, from now on. It may include `SLEEPER`.
    Competitors {
        competitors: Vec<i32>,
        /// How many sleeps, alarms and the like have yet to end.
        timers: usize,
    },
    /// The thread is about to run this instruction.
    Instruction(Box<Instruction>),
    /// The thread only repeats itself, so its instructions are left out until another thread runs.
    Spins,
    /// There are too many instructions, and some are left out although another thread could run.
    LeftOut,
    LimitReached,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instruction {
    pub at: u64,
    pub page_table: u64,
    pub registers: Registers,
    pub code: [u8; 15],
    /// A hash of the registers, and of the memory around the stack pointer.
    pub state: u64,
}
