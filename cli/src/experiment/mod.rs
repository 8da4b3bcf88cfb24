//! A run described in a data file. Labs' checks and the quiz's questions are both made of these, and of
//! the facts that can be read off them.

mod facts;

use abi::{Arch, trace::Level};
use anyhow::{Context, Result};
use boot::{Image, Job};
use serde::Deserialize;
use std::ffi::OsString;
use std::{fs, time::Duration};

use crate::crash::{self, Exploration};
use crate::disk::Blank;
use crate::options::RunOptions;
use crate::program;
use crate::recording::{self, Recording, Script};

/// Behind the budget in instructions, for a guest that neither runs nor halts.
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// Nobody is there to press Ctrl-C, so a process that outlives the program by this much is killed.
const LINGER_NANOS: u64 = 2_000_000_000;
const DISK_SIZE: usize = 1 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// If not, the machine that was chosen.
    pub arch: Option<Arch>,
    pub uid: Option<u32>,
    pub pti: bool,
    pub input: String,
    /// Attach a blank /dev/vda.
    pub disk: bool,
    /// Mount an empty file system, and perhaps first run the program on it with these other arguments.
    pub mount: bool,
    pub first: Option<String>,
    /// Work out what a power cut could leave of that.
    pub crash: bool,
    pub cut_power_after: Option<String>,
    /// A traced kernel takes the slow way out every time, which can hide a mistake.
    pub untraced: bool,
    /// For the fact `stub`.
    pub doubt_stub: bool,
}

pub struct Observation {
    pub run: Recording,
    /// A panic, or the like. Then the run is what came before it.
    pub failure: Option<anyhow::Error>,
    pub kernel: Vec<u8>,
    pub disk: String,
    pub cuts: Option<Exploration>,
}

impl Setup {
    pub fn options(&self) -> RunOptions {
        let usual = RunOptions::default();
        RunOptions {
            uid: self.uid.unwrap_or(usual.uid),
            machine: self.arch,
            pti: self.pti,
            mount: (self.mount || self.crash).then(|| "FILE".into()),
            timeout: Some(TIME_LIMIT),
            ..usual
        }
    }

    /// `command` is a name and arguments, and `program` is the executable that has that name.
    pub fn job(&self, command: &str, program: Vec<u8>) -> Result<Job> {
        let words: Vec<OsString> = command.split_whitespace().map(OsString::from).collect();
        let (name, arguments) = words.split_first().context("`run` is empty")?;
        let mut job =
            self.options().job(|files| program::install_bytes(files, name, program), arguments)?;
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
        if self.disk {
            disk.as_file().set_len(DISK_SIZE as u64)?;
            job.disk = Some(disk.path().into());
        }
        let mounted = job.image.is_some().then(Blank::new).transpose()?;
        job.image =
            mounted.as_ref().map(|blank| Image { is_scratch: true, ..Image::new(&blank.path()) });
        if let Some(arguments) = &self.first {
            let mut first = job.clone();
            first.launch.arguments.splice(1.., arguments.split_whitespace().map(Vec::from));
            recording::record(&first, Script::default())?;
        }
        let script =
            Script { input: &self.input, cut_power_after: self.cut_power_after.as_deref() };
        let ((run, outcome), cuts) = if self.crash {
            crash::record(job).map(|(run, cuts)| ((run, Ok(())), Some(cuts)))?
        } else {
            (recording::record_as_far_as_it_goes(job, script), None)
        };
        Ok(Observation {
            run,
            cuts,
            failure: outcome.err(),
            kernel: job.kernel.to_vec(),
            disk: String::from_utf8_lossy(&fs::read(&disk)?).into_owned(),
        })
    }
}
