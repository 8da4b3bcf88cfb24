//! Runs a program once, and works out what a power cut at any moment would have left.

mod contents;
mod explore;
mod ext4_states;
mod history;
mod journal_states;
mod judge;
mod log;
mod report;
mod scratch;
mod state;

use abi::ext3::NEEDS_RECOVERY;
use abi::trace::{Level, Settings};
use anyhow::{Context, Result};
use boot::{Ending, Job};
use linux_raw_sys::general::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::borrow::Cow;

pub use explore::Exploration;
pub use state::Model;

use explore::EARLY_COMMITS;
use running::disk::read::Reader;
use running::options::cores;
use running::recording::{self, Attempt, Item, Recording, Script};
use running::style::Progress;
use {log::Log, scratch::Scratch};

pub const USUAL_STATES: u32 = 1000;
const MOST_JUDGES: usize = 8;

fn prepare(job: &mut Job, model: Model, late_commits: bool) -> Result<(Scratch, Log)> {
    let scratch = Scratch::copy_of(&job.image.as_ref().context("no disk is mounted")?.path)?;
    explore::prepare(job, &scratch, if late_commits { 0 } else { EARLY_COMMITS });
    let level = job.launch.trace.level.max(Level::Arguments);
    job.launch.trace = Settings { level, string_limit: 32, file_names: true, ..job.launch.trace };
    let mut log = Log::new(model, scratch.original.try_clone()?)?;
    // A journal has to survive a cut during its own recovery too.
    let is_unclean = |disk: Reader| disk.superblock.incompatible & NEEDS_RECOVERY != 0;
    log.cuts_the_mount =
        model == Model::Journal && Reader::new(&scratch.original).is_ok_and(is_unclean);
    Ok((scratch, log))
}

/// What to try.
#[derive(Default)]
pub struct Plan {
    pub model: Model,
    pub judge: Option<Job>,
    pub states: Option<u32>,
    pub late_commits: bool,
    /// A kernel for the run itself. The job's own then only recovers what that could have left.
    pub writer: Option<Cow<'static, [u8]>>,
}

/// Runs the job on the user's terminal. There is nothing to explore if the user ends it.
pub fn run(mut job: Job, plan: Plan) -> Result<(Ending, Option<Exploration>)> {
    let (scratch, mut log) = prepare(&mut job, plan.model, plan.late_commits)?;
    let kernel = plan.writer.as_ref().unwrap_or(&job.kernel).clone();
    let ending = boot::stdio::run(Job { kernel, ..job.clone() }, false, &mut log)?;
    boot::stdio::stop_forwarding();
    if let Ending::CannotExecute(_) | Ending::Killed(SIGHUP | SIGINT | SIGQUIT | SIGTERM) = ending {
        return Ok((ending, None));
    }
    let (judges, progress) = (cores().min(MOST_JUDGES), Progress::even_in_a_log());
    Ok((ending, Some(explore_and_judge(&job, log, scratch, &plan, judges, &progress)?)))
}

/// `judges` is how many may run at once.
fn explore_and_judge(
    job: &Job,
    log: Log,
    mut scratch: Scratch,
    plan: &Plan,
    judges: usize,
    progress: &Progress,
) -> Result<Exploration> {
    let states = plan.states.unwrap_or(USUAL_STATES) as usize;
    let mut found = explore::explore(job, log, &mut scratch, states, progress)?;
    if let Some(judge) = &plan.judge {
        // Each judge needs a copy of the disk, which is not worth making for a few outcomes.
        let more = (1..judges.min(found.outcomes.len() / 4))
            .map(|_| Scratch::copy_of(&scratch.image.name));
        let mut disks: Vec<Scratch> = more.collect::<Result<_>>()?;
        disks.push(scratch);
        found.judge(judge, &mut disks, progress)?;
    }
    Ok(found)
}

/// The same with no terminal, and the usual plan.
pub fn record(job: &Job) -> Result<(Recording, Exploration)> {
    let ((run, outcome), cuts) = record_as_far_as_it_goes(job, Plan::default())?;
    outcome?;
    Ok((run, cuts.context("the program did not end")?))
}

/// A student's kernel may fail in the run, or in recovering a state. Then there is nothing to explore.
pub fn record_as_far_as_it_goes(job: &Job, plan: Plan) -> Result<(Attempt, Option<Exploration>)> {
    let mut job = job.clone();
    let (scratch, mut log) = prepare(&mut job, plan.model, plan.late_commits)?;
    let kernel = plan.writer.as_ref().unwrap_or(&job.kernel).clone();
    let (run, outcome) =
        recording::record_as_far_as_it_goes(&Job { kernel, ..job.clone() }, Script::default());
    if outcome.is_err() || matches!(run.ending, Ending::Stuck(_) | Ending::TimedOut) {
        return Ok(((run, outcome), None));
    }
    for item in &run.items {
        match item {
            Item::Output(1, bytes) => log.add_output(bytes),
            Item::Output(..) => {}
            Item::Trace(record) => log.add_record(record),
            Item::Disk(note, bytes) => log.add_note(*note, bytes)?,
        }
    }
    Ok(match explore_and_judge(&job, log, scratch, &plan, 1, &Progress::on_a_terminal()) {
        Ok(found) => ((run, Ok(())), Some(found)),
        Err(error) => ((run, Err(error.context("after a power cut"))), None),
    })
}
