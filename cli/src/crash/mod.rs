//! `ringside crash`: runs a program once, and works out what a power cut at any moment would have left.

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
use anyhow::{Context, Result, ensure};
use boot::{Ending, Job};
use clap::{Args, value_parser};
use linux_raw_sys::general::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::ffi::{OsStr, OsString};
use std::{os::unix::ffi::OsStrExt, os::unix::ffi::OsStringExt, path::Path};

pub use explore::Exploration;
pub use state::Model;

use crate::disk::read::Reader;
use crate::failure::exit_status;
use crate::job;
use crate::options::{ProgramOptions, RunOptions, cores};
use crate::recording::{self, Attempt, Item, Recording, Script};
use crate::style::{self, PLAIN, Progress};
use crate::target::Target;
use explore::EARLY_COMMITS;
use {log::Log, scratch::Scratch};

const USUAL_STATES: u32 = 1000;
const MOST_JUDGES: usize = 8;
/// Nobody is there to end what a judge leaves running.
const LINGER_NANOS: u64 = 2_000_000_000;

#[derive(Args)]
#[command(
    mut_arg("saves", |option| option.hide(true)),
    mut_arg("disk", |option| option.hide(true)),
    mut_arg("published", |option| option.hide(true)),
    override_usage = "ringside crash --mount <FILE[:FOLDER]> [OPTIONS] <PROGRAM>..."
)]
pub struct CrashOptions {
    /// Run this on each state, with what PROGRAM had printed by then as its stdin. It passes by exiting with 0,
    /// and has the same options
    #[arg(long, value_name = "JUDGE")]
    then: Option<OsString>,
    /// Try no more states than this
    #[arg(long, value_name = "N", default_value_t = USUAL_STATES, value_parser = value_parser!(u32).range(2..=1_000_000))]
    states: u32,
    /// Show every outcome, and every file that differs
    #[arg(long)]
    all: bool,
    /// For the project `journal`: commit only at fsync and the like, and not after every call too
    #[arg(long)]
    late_commits: bool,
    #[command(flatten)]
    program: ProgramOptions,
}

pub fn crash(options: &CrashOptions, target: &Target) -> Result<u8> {
    let run = &options.program.run;
    ensure!(
        run.mount.is_some(),
        "`crash` needs a disk: --mount FILE. To make one: ringside disk new FILE --size 64"
    );
    ensure!(
        run.saves.is_empty() && run.disk.is_none() && run.published.is_empty(),
        "`crash` changes nothing outside its own copy of the disk, so it takes no --save, --disk or --publish"
    );
    let mut job = job::for_command(run, target, &options.program.command)?;
    let target = &Target { chosen: Some(job.arch()), ..target.clone() };
    let judge = options
        .then
        .as_deref()
        .map(|words| {
            judge_job(words, &RunOptions { finished_kernel: false, ..run.clone() }, target)
        })
        .transpose()?;
    let model = if target.edits_file_system() { Model::Journal } else { Model::Ext4 };
    ensure!(
        model == Model::Journal || !options.late_commits,
        "--late-commits is for the folder of a lab that edits ext3"
    );
    let (mut scratch, mut log) = prepare(&mut job, model, options.late_commits)?;
    let ending = boot::stdio::run(job.clone(), false, &mut log)?;
    // Whichever kernel wrote the log, it is the student's that has to recover it.
    job.kernel = target.kernel()?;
    boot::stdio::stop_forwarding();
    let status = exit_status(ending)?;
    if matches!(ending, Ending::Killed(SIGHUP | SIGINT | SIGQUIT | SIGTERM)) {
        return Ok(status);
    }

    let progress = Progress::even_in_a_log();
    let mut found = explore::explore(&job, log, &mut scratch, options.states as usize, &progress)?;
    if let Some(judge) = judge {
        // Each judge needs a copy of the disk, which is not worth making for a few outcomes.
        let more = (1..cores().min(MOST_JUDGES).min(found.outcomes.len() / 4))
            .map(|_| Scratch::copy_of(&scratch.image.name));
        let mut disks: Vec<Scratch> = more.collect::<Result<_>>()?;
        disks.push(scratch);
        found.judge(&judge, &mut disks, &progress)?;
    }
    drop(progress);
    let gap = if found.log.output.is_empty() { "" } else { "\n" };
    let remark = if status == 0 {
        String::new()
    } else {
        format!("The program {}.\n", crate::failure::describe(ending))
    };
    style::line(
        PLAIN,
        &format!("{gap}{remark}{}", found.report(options.then.is_some(), options.all).trim_end()),
    )?;
    Ok(if found.failures() > 0 { 1 } else { status })
}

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

/// The words are split as a shell would, unless together they name a file.
fn judge_job(words: &OsStr, run: &RunOptions, target: &Target) -> Result<Job> {
    let split =
        || shlex::bytes::split(words.as_bytes()).context("--then has a quote that is never closed");
    let command: Vec<OsString> = if Path::new(words).is_file() {
        vec![words.into()]
    } else {
        split()?.into_iter().map(OsString::from_vec).collect()
    };
    ensure!(!command.is_empty(), "--then needs a program");
    let mut job = job::for_command(run, target, &command)?;
    job.launch.linger = Some(LINGER_NANOS);
    Ok(job)
}

/// What to try, for a lesson, a question or a check.
#[derive(Default)]
pub struct Plan {
    pub model: Model,
    pub judge: Option<Job>,
    pub states: Option<u32>,
    pub late_commits: bool,
    /// A kernel for the run itself. The job's own then only recovers what that could have left.
    pub writer: Option<&'static [u8]>,
}

/// The same with nothing attached.
pub fn record(job: &Job) -> Result<(Recording, Exploration)> {
    let ((run, outcome), cuts) = record_as_far_as_it_goes(job, Plan::default())?;
    outcome?;
    Ok((run, cuts.context("the program did not end")?))
}

/// A student's kernel may fail in the run, or in recovering a state. Then there is nothing to explore.
pub fn record_as_far_as_it_goes(job: &Job, plan: Plan) -> Result<(Attempt, Option<Exploration>)> {
    let mut job = job.clone();
    let (mut scratch, mut log) = prepare(&mut job, plan.model, plan.late_commits)?;
    let kernel = plan.writer.map_or(job.kernel.clone(), Into::into);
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
    let (most, progress) = (plan.states.unwrap_or(USUAL_STATES) as usize, Progress::new());
    let explored =
        explore::explore(&job, log, &mut scratch, most, &progress).and_then(|mut found| {
            if let Some(judge) = plan.judge {
                found.judge(&judge, &mut [scratch], &progress)?;
            }
            Ok(found)
        });
    Ok(match explored {
        Ok(found) => ((run, Ok(())), Some(found)),
        Err(error) => ((run, Err(error.context("after a power cut"))), None),
    })
}
