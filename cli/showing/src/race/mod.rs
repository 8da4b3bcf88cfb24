//! Runs a program under many schedules, and shows the different ways in which it can end.
//!
//! runner.rs runs one schedule. footprint.rs and sharing.rs find the places at which a preemption could matter,
//! frontier.rs and search.rs decide what to try next, and the rest puts the result into words.

mod footprint;
mod frontier;
mod pool;
mod replay;
mod report;
mod runner;
mod search;
mod sharing;

use abi::schedule::Plan;
use anyhow::Result;
use boot::Job;
use std::time::Instant;

use pool::Pool;
use runner::Setup;
use running::schedule::Schedule;
use running::style::Progress;
use running::target::Target;
use search::{Findings, Outcome};

pub use runner::End;

pub const FIRST_SCHEDULE: Schedule = Schedule::Switches(Vec::new());
pub const USUAL_SCHEDULES: u32 = 6000;

/// One that has been made.
pub struct Search {
    setup: Setup,
    findings: Findings,
}

impl Search {
    /// The job must have been made with `FIRST_SCHEDULE`.
    pub fn run(
        mut job: Job,
        target: &Target,
        schedules: u32,
        deadline: Option<Instant>,
    ) -> Result<Search> {
        job.scheduling.plan = Plan::Search;
        let (setup, progress) = (Setup::new(job, target), Progress::even_in_a_log());
        let mut findings =
            Pool::with(&setup, deadline, |pool| search::search(pool, schedules as u64, &progress))?;
        findings.outcomes.sort_by_key(|outcome| (outcome.end.is_failure(), outcome.simplicity));
        Ok(Search { setup, findings })
    }

    /// The failures come last, and of each kind the simplest comes first.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.findings.outcomes
    }

    /// `command` gives the command that repeats a schedule.
    pub fn report(&self, shows_all: bool, command: &dyn Fn(&Schedule) -> String) -> Result<String> {
        let progress = Progress::on_a_terminal();
        progress.show("repeating the outcomes, to explain them");
        report::write(&self.findings, &self.setup, shows_all, command)
    }
}
