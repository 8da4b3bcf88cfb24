//! The options of whatever starts a program, and the job that they describe.

use abi::archive::Launch;
use anyhow::{Context, Result, ensure};
use boot::{Files, Job, MAX_MEMORY_MIB, MIN_MEMORY_MIB, Save};
use clap::{Args, value_parser};
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, time::Duration};

use crate::embedded;
use crate::program::{self, PROGRAMS_FOLDER};

pub const HOME: &str = "/home/ringside";
const ORDINARY_USER: u32 = 1000;
const DEFAULT_MEMORY_MIB: u64 = 512;

#[derive(Args, Clone)]
pub struct RunOptions {
    /// Copy a file or folder into the guest. Without GUEST it has the name that you typed
    #[arg(long = "file", value_name = "HOST[:GUEST]")]
    pub files: Vec<OsString>,
    /// Copy a file or folder out when the program ends
    #[arg(long = "save", value_name = "GUEST:HOST")]
    pub saves: Vec<OsString>,
    /// Attach a file as the disk /dev/vda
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
    /// Run on the real CPU instead of an emulated one
    #[arg(long, conflicts_with = "icount")]
    pub kvm: bool,
    /// Show the kernel's log on stderr
    #[arg(long)]
    pub kernel_log: bool,
}

#[derive(Args)]
pub struct ProgramOptions {
    #[command(flatten)]
    pub run: RunOptions,
    /// A Linux executable, a .c, .rs or .py file, or a lesson's name; then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions {
            files: Vec::new(),
            saves: Vec::new(),
            disk: None,
            environment: Vec::new(),
            uid: ORDINARY_USER,
            memory: DEFAULT_MEMORY_MIB,
            timeout: None,
            pti: false,
            icount: false,
            kvm: false,
            kernel_log: false,
        }
    }
}

impl ProgramOptions {
    pub fn job(&self) -> Result<Job> {
        self.run.job(
            |files| program::install(files, &self.command[0], self.run.uid),
            &self.command[1..],
        )
    }
}

impl RunOptions {
    /// `install` adds the program to the files, and returns the words that start it.
    pub fn job(
        &self,
        install: impl FnOnce(&mut Files) -> Result<Vec<OsString>>,
        arguments: &[OsString],
    ) -> Result<Job> {
        let (environment, saves) = (
            self.full_environment()?,
            self.saves.iter().map(|text| parse_save(text)).collect::<Result<_>>()?,
        );
        let mut files = self.basic_files()?;
        let start = install(&mut files)?;
        for text in &self.files {
            self.add_file(&mut files, text)?;
        }
        let launch = Launch {
            arguments: start
                .into_iter()
                .chain(arguments.to_vec())
                .map(OsString::into_vec)
                .collect(),
            environment,
            directory: HOME.into(),
            uid: self.uid,
            pti: self.pti,
            ..Launch::default()
        };
        Ok(Job {
            kernel: embedded::kernel().into(),
            files,
            launch,
            saves,
            disk: self.disk.clone(),
            memory_mib: self.memory,
            timeout: self.timeout.filter(|time| !time.is_zero()),
            icount: self.icount,
            kvm: self.kvm,
            gdb_socket: None,
            instruction_limit: None,
            log_exceptions: false,
            show_kernel_log: self.kernel_log,
        })
    }

    /// The options that a lesson sets, as they would be typed, each with a space after it.
    pub fn as_words(&self) -> String {
        let uid = (self.uid != ORDINARY_USER).then(|| format!("--uid {} ", self.uid));
        [
            uid,
            self.pti.then(|| "--pti ".into()),
            self.icount.then(|| "--icount ".into()),
            self.disk.as_ref().map(|_| "--disk FILE ".into()),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// A job for one of the programs in user/.
    pub fn lesson_job(&self, name: &str, arguments: &[&str]) -> Result<Job> {
        let arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
        self.job(|files| program::install_lesson(files, name), &arguments)
    }

    fn basic_files(&self) -> Result<Files> {
        let mut files = Files::default();
        files.add_directory(Path::new("/tmp"), 0o1777, 0)?;
        files.add_directory(Path::new("/home"), 0o755, 0)?;
        files.add_directory(Path::new(HOME), 0o755, self.uid)?;
        let student = if self.uid == 0 { ORDINARY_USER } else { self.uid };
        let users =
            format!("root:x:0:0::{HOME}:/bin/sh\nstudent:x:{student}:{student}::{HOME}:/bin/sh\n");
        files.add_bytes(Path::new("/etc/passwd"), users.into_bytes(), 0o644)?;
        files.add_bytes(
            Path::new("/etc/group"),
            format!("root:x:0:\nstudent:x:{student}:\n").into_bytes(),
            0o644,
        )?;
        Ok(files)
    }

    /// Nothing of our own environment goes in, but for the kind of terminal.
    fn full_environment(&self) -> Result<Vec<Vec<u8>>> {
        let mut all = vec![
            format!("PATH={PROGRAMS_FOLDER}:/usr/bin:/bin").into_bytes(),
            format!("HOME={HOME}").into_bytes(),
        ];
        if let Some(kind) = env::var_os("TERM").filter(|_| io::stdout().is_terminal()) {
            all.push([b"TERM=", kind.as_bytes()].concat());
        }
        for setting in &self.environment {
            let bytes = setting.as_bytes();
            let equals = bytes.iter().position(|byte| *byte == b'=').filter(|at| *at > 0);
            let name = &bytes
                [..=equals.with_context(|| format!("--env takes NAME=VALUE, not {setting:?}"))?];
            all.retain(|old| !old.starts_with(name));
            all.push(bytes.to_vec());
        }
        Ok(all)
    }

    fn add_file(&self, files: &mut Files, text: &OsStr) -> Result<()> {
        // A name with a colon in it is taken whole if there is such a file.
        let parts = text
            .as_bytes()
            .iter()
            .rposition(|byte| *byte == b':')
            .filter(|_| !Path::new(text).exists());
        let (host, guest) =
            parts.map_or((Path::new(text), Path::new(text)), |colon| split_at(text, colon));
        ensure!(
            !host.as_os_str().is_empty() && !guest.as_os_str().is_empty(),
            "--file takes HOST or HOST:GUEST, not {text:?}"
        );
        let ends_in_slash = guest.as_os_str().as_bytes().ends_with(b"/");
        let mut guest = Path::new(HOME).join(guest);
        if host.is_file() && (ends_in_slash || files.is_directory(&guest)) {
            guest.extend(host.file_name());
        }
        files.add_from_host(host, &guest, self.uid)?;
        program::add_libraries_if_any(files, host);
        Ok(())
    }
}

fn split_at(text: &OsStr, colon: usize) -> (&Path, &Path) {
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    (path(&text.as_bytes()[..colon]), path(&text.as_bytes()[colon + 1..]))
}

fn parse_save(text: &OsStr) -> Result<Save> {
    let colon = text
        .as_bytes()
        .iter()
        .position(|byte| *byte == b':')
        .filter(|at| (1..text.len() - 1).contains(at));
    let (guest, host) =
        split_at(text, colon.with_context(|| format!("--save takes GUEST:HOST, not {text:?}"))?);
    Ok(Save { guest: guest.into(), host: host.into() })
}
