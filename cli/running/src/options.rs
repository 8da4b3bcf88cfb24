//! The options of every command that starts a program. job.rs acts on them.

use abi::Arch;
use anyhow::{Context, Result};
use boot::{MAX_MEMORY_MIB, MIN_MEMORY_MIB, Publish, Root};
use clap::{Args, value_parser};
use std::{ffi::OsString, num::NonZeroU16, path::PathBuf, time::Duration};

use crate::{cpu, schedule::Schedule};

pub const ORDINARY_USER: u32 = 1000;
const DEFAULT_MEMORY_MIB: u64 = 512;

#[derive(Args, Clone)]
pub struct RunOptions {
    /// Copy a file or folder into the guest. Without GUEST it has the name that you typed
    #[arg(long = "file", value_name = "HOST[:GUEST]")]
    pub files: Vec<OsString>,
    /// Copy a file or folder out when the program ends
    #[arg(long = "save", value_name = "GUEST:HOST")]
    pub saves: Vec<OsString>,
    /// Take the guest's system software from this tree, or from none, and not from the host
    #[arg(long, value_name = "DIR|none")]
    pub root: Option<PathBuf>,
    /// Let programs on the host reach a TCP server in the guest, at 127.0.0.1:PORT
    #[arg(long = "publish", value_name = "PORT[:GUEST]", value_parser = ports)]
    pub published: Vec<Publish>,
    /// Mount an ext3 disk, whose files outlive the run, at /mnt or at FOLDER
    #[arg(long, value_name = "FILE[:FOLDER]")]
    pub mount: Option<OsString>,
    /// Attach a file as the raw disk /dev/vda
    #[arg(long, value_name = "FILE")]
    pub disk: Option<PathBuf>,
    /// Set an environment variable
    #[arg(long = "env", value_name = "K=V")]
    pub environment: Vec<OsString>,
    /// The user to run as; 0 is root
    #[arg(long, value_name = "N", default_value_t = ORDINARY_USER, value_parser = value_parser!(u32).range(..u32::MAX as i64))]
    pub uid: u32,
    /// The guest's memory, which holds its files too
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MEMORY_MIB, value_parser = value_parser!(u64).range(MIN_MEMORY_MIB..=MAX_MEMORY_MIB))]
    pub memory: u64,
    /// Kill the program after so long, and exit with 124; 0 means never
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Isolate the kernel's page table from the program's, as against Meltdown
    #[arg(long)]
    pub pti: bool,
    /// Make the guest's clocks count instructions: one is a nanosecond
    #[arg(long)]
    pub icount: bool,
    /// Preempt threads at the same instructions in every run: those that a number picks, or those that `ringside race` found
    #[arg(long, value_name = "SEED", allow_negative_numbers = true, conflicts_with = "kvm")]
    pub schedule: Option<Schedule>,
    /// Run on the real CPU instead of an emulated one
    #[arg(long, conflicts_with = "icount")]
    pub kvm: bool,
    /// Show the kernel's log on stderr
    #[arg(long)]
    pub kernel_log: bool,
    /// In a lab folder, run the lab's program on the finished kernel, and not on yours
    #[arg(long)]
    pub finished_kernel: bool,
}

#[derive(Args)]
pub struct ProgramOptions {
    #[command(flatten)]
    pub run: RunOptions,
    /// A command, a Linux executable, source, a script, or a lesson's name; then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

pub fn seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.context("it must be a number of seconds, such as 2.5, and not negative")
}

fn ports(text: &str) -> Result<Publish> {
    let (host, guest) = text.split_once(':').unwrap_or((text, text));
    let port = |text: &str| {
        text.parse::<NonZeroU16>().map(NonZeroU16::get).ok().context("a port is from 1 to 65535")
    };
    Ok(Publish { host: port(host)?, guest: port(guest)? })
}

/// For what ringside runs by itself, which sees nothing of the host.
impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions {
            files: Vec::new(),
            saves: Vec::new(),
            root: Some("none".into()),
            published: Vec::new(),
            mount: None,
            disk: None,
            environment: Vec::new(),
            uid: ORDINARY_USER,
            memory: DEFAULT_MEMORY_MIB,
            timeout: None,
            pti: false,
            icount: false,
            schedule: None,
            kvm: false,
            kernel_log: false,
            finished_kernel: false,
        }
    }
}

impl RunOptions {
    /// Is `--schedule` a list of switches, and not a seed?
    pub fn has_switches(&self) -> bool {
        matches!(self.schedule, Some(Schedule::Switches(_)))
    }

    /// The one that `--root` names.
    pub fn tree(&self) -> Option<Root> {
        Root::of_folder(self.root.as_deref().filter(|folder| folder.as_os_str() != "none")?).ok()
    }

    /// The options that a lesson sets, as they would be typed, each with a space after it.
    pub fn as_words(&self, arch: Arch) -> String {
        let uid = (self.uid != ORDINARY_USER).then(|| format!("--uid {} ", self.uid));
        [
            (arch != Arch::default()).then(|| format!("--arch {} ", cpu::named(arch).option)),
            uid,
            self.pti.then(|| "--pti ".into()),
            self.icount.then(|| "--icount ".into()),
            self.schedule.as_ref().map(|schedule| format!("--schedule {schedule} ")),
            (self.memory != DEFAULT_MEMORY_MIB).then(|| format!("--memory {} ", self.memory)),
            self.disk.as_ref().map(|_| "--disk FILE ".into()),
            self.mount.as_ref().map(|_| "--mount FILE ".into()),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// The host's, for choosing how many jobs to run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
