//! A run described in a data file. Labs' checks and the quiz's questions are both made of these, and of
//! the facts that can be read off them.

mod fact;
mod values;

use abi::{Arch, trace::Level};
use anyhow::{Context, Result, ensure};
use boot::{Ending, Image, Job};
use serde::Deserialize;
use std::ffi::OsString;
use std::{fs, time::Duration};

pub use fact::{Fact, Subject};

use running::crossing::Tracker;
use running::disk::{Blank, log::Log};
use running::job;
use running::options::RunOptions;
use running::recording::{self, Recording, Script};
use running::schedule::Schedule;
use running::target::Target;
use running::{embedded, program, watched::Watched};
use showing::crash::{self, Exploration, Model, Plan};
use showing::{explain::places::Places, hang::Hangs};

/// Behind the budget in instructions, for a guest that neither runs nor halts.
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// Nobody is there to press Ctrl-C, so a process that outlives the program by this much is killed.
const LINGER_NANOS: u64 = 2_000_000_000;
const DISK_SIZE: u64 = 1 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// If not, the machine that was chosen.
    pub arch: Option<Arch>,
    pub uid: Option<u32>,
    pub pti: bool,
    pub icount: bool,
    pub schedule: Option<u64>,
    /// In MiB.
    pub memory: Option<u64>,
    pub input: String,
    /// Attach a blank /dev/vda: a small one for the facts to read, or one of this many MiB.
    pub disk: bool,
    pub large_disk: Option<u32>,
    /// Mount an empty file system, and perhaps first run the program on it with these other arguments.
    pub mount: bool,
    pub first: Option<String>,
    /// One of the two runs has the finished kernel, whichever the other has.
    pub first_on_finished: bool,
    pub second_on_finished: bool,
    /// Between the two runs, erase the commit block of the log's last transaction.
    pub tears_log: bool,
    /// Work out what a power cut could leave of that.
    pub crash: bool,
    /// Then run the program on each outcome, with these arguments, as its judge.
    pub then: Option<String>,
    /// The most states to try.
    pub states: Option<u32>,
    /// Commit only when every run would. An early commit can cover for a journal's missing flush.
    pub late_commits: bool,
    pub cut_power_after: Option<String>,
    /// A traced kernel takes the slow way out every time, which can hide a mistake.
    pub untraced: bool,
    /// For the fact `stub`.
    pub doubt_stub: bool,
    /// The student writes part of the file system, so `crash` tests that and not the program.
    #[serde(skip)]
    pub edits_file_system: bool,
}

pub struct Observation {
    pub run: Recording,
    /// A panic, or the like. Then the run is what came before it.
    pub failure: Option<anyhow::Error>,
    pub kernel: Vec<u8>,
    pub disk: String,
    pub cuts: Option<Exploration>,
    /// Who waits for what, if the run was ended because no thread could ever go on.
    pub deadlock: Option<String>,
    /// The first of two runs went wrong, so `run` is that one.
    pub has_failed_in_first: bool,
    /// The first run, and each of a judge's.
    pub other_runs: Vec<Watched>,
    /// The mounted disk, as `run` found it.
    pub image: Option<Vec<u8>>,
    reused_transactions: Option<usize>,
}

impl Setup {
    pub fn options(&self) -> RunOptions {
        let usual = RunOptions::default();
        RunOptions {
            uid: self.uid.unwrap_or(usual.uid),
            pti: self.pti,
            icount: self.icount,
            schedule: self.schedule.map(Schedule::Seed),
            memory: self.memory.unwrap_or(usual.memory),
            disk: (self.disk || self.large_disk.is_some()).then(|| "FILE".into()),
            mount: (self.mount || self.crash).then(|| "FILE".into()),
            timeout: Some(TIME_LIMIT),
            ..usual
        }
    }

    /// With each seed from 1 to `count`, or else as it is.
    pub fn under_schedules(&self, count: Option<u64>) -> impl Iterator<Item = Setup> {
        (1..=count.unwrap_or(1)).map(move |seed| Setup {
            schedule: count.map_or(self.schedule, |_| Some(seed)),
            ..self.clone()
        })
    }

    /// `command` is a name and arguments, and `program` is the executable that has that name.
    pub fn job(&self, arch: Arch, command: &str, program: Vec<u8>) -> Result<Job> {
        let words: Vec<OsString> = command.split_whitespace().map(OsString::from).collect();
        let (name, arguments) = words.split_first().context("`run` is empty")?;
        let mut job = job::new(
            &self.options(),
            &Target::built_in(arch),
            |files| program::install_bytes(files, name, program),
            arguments,
        )?;
        let memories = boot::MIN_MEMORY_MIB..=boot::MAX_MEMORY_MIB;
        ensure!(memories.contains(&job.memory_mib), "`memory` must be in {memories:?} MiB");
        recording::trace_in_full(&mut job);
        if self.untraced {
            job.launch.trace.level = Level::Deaths;
        }
        job.launch.trace.doubts_stub = self.doubt_stub;
        job.launch.linger = Some(LINGER_NANOS);
        Ok(job)
    }

    pub fn observe(&self, job: &mut Job) -> Result<Observation> {
        let disk = tempfile::NamedTempFile::new()?;
        let size = self.large_disk.map_or(DISK_SIZE, |mib| (mib as u64) << 20);
        if let Some(path) = &mut job.disk {
            disk.as_file().set_len(size)?;
            *path = disk.path().into();
        }
        let mounted = job.image.is_some().then(Blank::with_a_used_log).transpose()?;
        job.image =
            mounted.as_ref().map(|blank| Image { is_scratch: true, ..Image::new(&blank.path()) });
        let with_arguments = |arguments: &String| {
            let mut other = job.clone();
            other.launch.arguments.splice(1.., arguments.split_whitespace().map(Vec::from));
            other
        };
        let cut_power_after = self.cut_power_after.as_deref();
        let finished = embedded::kernel(job.arch())?;
        let read_image = || mounted.as_ref().map(|blank| fs::read(blank.path())).transpose();
        let mut image = read_image()?;
        let first = self.first.as_ref().map(with_arguments).map(|mut first| {
            if self.first_on_finished {
                first.kernel = finished.into();
            }
            let script = Script { cut_power_after, ..Script::default() };
            recording::record_as_far_as_it_goes(&first, script)
        });
        let has_failed_in_first = first
            .as_ref()
            .is_some_and(|(run, outcome)| outcome.is_err() || !run.has_ended_as_meant());
        let mut other_runs: Vec<Watched> =
            first.iter().map(|(run, _)| run.watched.clone()).collect();
        if let Some(blank) = mounted.as_ref().filter(|_| !has_failed_in_first) {
            if self.tears_log {
                Log::open(&blank.path())?.erase_last_commit()?;
            }
            image = read_image()?;
        }
        let ((run, outcome), cuts) = match first {
            Some(first) if has_failed_in_first => (first, None),
            _ if self.crash => {
                let cuts_recovery = first.is_some_and(|(run, _)| run.ending == Ending::PowerCut);
                let is_about_the_journal =
                    self.edits_file_system || self.late_commits || cuts_recovery;
                let plan = Plan {
                    model: if is_about_the_journal { Model::Journal } else { Model::Ext4 },
                    judge: self.then.as_ref().map(with_arguments),
                    states: self.states,
                    late_commits: self.late_commits,
                    writer: self.second_on_finished.then_some(finished.into()),
                };
                crash::record_as_far_as_it_goes(job, plan)?
            }
            _ => {
                let (mut job, script) = (
                    job.clone(),
                    Script { input: self.input.as_bytes(), is_piped: false, cut_power_after },
                );
                if self.second_on_finished {
                    job.kernel = finished.into();
                }
                (recording::record_as_far_as_it_goes(&job, script), None)
            }
        };
        let bytes = if self.disk { fs::read(&disk)? } else { Vec::new() };
        other_runs.extend(cuts.iter().flat_map(|cuts| cuts.judges_runs.clone()));
        let log = mounted.and_then(|blank| Log::open(&blank.path()).ok());
        Ok(Observation {
            has_failed_in_first,
            other_runs,
            image,
            reused_transactions: log.map(|log| log.reused_transactions()),
            deadlock: explain_deadlock(job, &run),
            run,
            cuts,
            failure: outcome.err(),
            kernel: job.kernel.to_vec(),
            disk: String::from_utf8_lossy(&bytes).into_owned(),
        })
    }
}

fn explain_deadlock(job: &Job, run: &Recording) -> Option<String> {
    if run.ending != Ending::TimedOut {
        return None;
    }
    let (mut tracker, mut hangs) = (Tracker::default(), Hangs::default());
    let mut places = Places::new(job, &Target::default());
    let report = run.records().find_map(|record| {
        tracker.feed(record);
        hangs.feed(record, &tracker, &mut places)
    });
    report.map(|report| report.text("", "").trim_end().into())
}
