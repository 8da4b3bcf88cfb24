//! `ringside race`.

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use std::env;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use running::failure::TIMED_OUT;
use running::job;
use running::options::ProgramOptions;
use running::schedule::Schedule;
use running::style::{self, PLAIN};
use running::target::Target;
use showing::race::{FIRST_SCHEDULE, Search, USUAL_SCHEDULES};

/// Without `--timeout`. The search is bounded by its work, so this is only for a kernel that hangs.
const TIME_PER_SCHEDULE: Duration = Duration::from_millis(50);
const LEAST_TIME: Duration = Duration::from_secs(300);

#[derive(Args)]
#[command(
    mut_arg("saves", |option| option.hide(true)),
    mut_arg("disk", |option| option.hide(true)),
    mut_arg("mount", |option| option.hide(true)),
    mut_arg("published", |option| option.hide(true)),
    mut_arg("schedule", |option| option.hide(true)),
    mut_arg("kvm", |option| option.hide(true)),
    mut_arg("icount", |option| option.hide(true)),
    mut_arg("timeout", |option| option.help("Stop the search after so long, and report what it has found; 0 means never"))
)]
pub struct RaceOptions {
    /// Do as much work as this many schedules of a short program take
    #[arg(long, value_name = "N", default_value_t = USUAL_SCHEDULES, value_parser = value_parser!(u32).range(1..=1_000_000))]
    schedules: u32,
    /// Show every outcome, and all of its output
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    program: ProgramOptions,
}

pub fn race(options: &RaceOptions, target: &Target) -> Result<u8> {
    let mut run = options.program.run.clone();
    ensure!(
        run.saves.is_empty()
            && run.disk.is_none()
            && run.mount.is_none()
            && run.published.is_empty(),
        "`race` runs the program thousands of times from the same start, so it takes no --save, --disk, --mount or --publish. --file brings files in"
    );
    ensure!(
        run.schedule.is_none(),
        "`race` chooses the schedules itself. To repeat one: ringside run --schedule VALUE PROGRAM"
    );
    ensure!(!run.kvm, "`race` needs the emulator to count instructions, so it takes no --kvm");
    let time = run.timeout.take().unwrap_or(LEAST_TIME.max(TIME_PER_SCHEDULE * options.schedules));
    run.schedule = Some(FIRST_SCHEDULE);
    let job = job::for_command(&run, target, &options.program.command)?;
    let deadline = Instant::now().checked_add(time).filter(|_| !time.is_zero());
    let search = Search::run(job, &target.as_run_with(&run), options.schedules, deadline)?;
    style::line(
        PLAIN,
        &search.report(options.all, &|schedule| repeat_command(options, schedule))?,
    )?;
    if search.outcomes().is_empty() {
        return Ok(TIMED_OUT);
    }
    Ok(search.outcomes().iter().any(|outcome| outcome.end.is_failure()) as u8)
}

/// The user's own command line, with `run` for `race`, and without the options that only `race` has.
fn repeat_command(options: &RaceOptions, schedule: &Schedule) -> String {
    let typed: Vec<OsString> = env::args_os().skip(1).collect();
    let (before, command) = typed.split_at(typed.len() - options.program.command.len());
    let mut before: Vec<OsString> = before.to_vec();
    before.remove(before.iter().position(|word| word == "race").expect("it is this command"));
    let (mut before, mut words) = (before.iter(), Vec::new());
    while let Some(word) = before.next() {
        let text = word.to_string_lossy();
        match text.split('=').next() {
            Some("--schedules" | "--timeout") if !text.contains('=') => _ = before.next(),
            Some("--schedules" | "--timeout" | "--all") => {}
            _ => words.push(word),
        }
    }
    let quote = |word: &OsString| {
        let word = word.to_string_lossy();
        shlex::try_quote(&word).map_or(String::new(), |quoted| quoted.into_owned())
    };
    let words: Vec<String> = words.into_iter().chain(command).map(quote).collect();
    // Another compiler would make another program.
    let setting = |name: &str| Some(format!("{name}={} ", quote(&env::var_os(name)?)));
    let settings: String =
        ["CC", "CXX", "CC_ARM64", "CXX_ARM64"].into_iter().filter_map(setting).collect();
    format!("{settings}ringside run --schedule {schedule} {}", words.join(" "))
}
