//! `ringside crash`.

use anyhow::{Context, Result, ensure};
use boot::Job;
use clap::{Args, value_parser};
use std::ffi::{OsStr, OsString};
use std::{os::unix::ffi::OsStrExt, os::unix::ffi::OsStringExt, path::Path};

use running::failure::exit_status;
use running::job;
use running::options::{ProgramOptions, RunOptions};
use running::style::{self, PLAIN};
use running::target::Target;
use showing::coroner;
use showing::crash::{self, Model, Plan, USUAL_STATES};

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
    let (states, late_commits) = (Some(options.states), options.late_commits);
    // Whichever kernel writes the log, it is the student's that has to recover it.
    let writer = Some(std::mem::replace(&mut job.kernel, target.kernel()?));
    let (ending, found) = crash::run(job, Plan { model, judge, states, late_commits, writer })?;
    let status = exit_status(ending)?;
    let Some(found) = found else { return Ok(status) };
    let gap = if found.has_output() { "\n" } else { "" };
    let remark = if status == 0 {
        String::new()
    } else {
        format!("The program {}.\n", coroner::describe(ending))
    };
    style::line(
        PLAIN,
        &format!("{gap}{remark}{}", found.report(options.then.is_some(), options.all).trim_end()),
    )?;
    Ok(if found.failures() > 0 { 1 } else { status })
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
