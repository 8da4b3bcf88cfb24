//! The options of whatever starts a program, and the job that they describe.

use abi::schedule::{Plan, Scheduling};
use abi::{Arch, archive::Launch, disk::Mount};
use anyhow::{Context, Result, ensure};
use boot::{Files, Image, Job, MAX_MEMORY_MIB, MIN_MEMORY_MIB, Publish, Root, Save};
use clap::{Args, value_parser};
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs, num::NonZeroU16, time::Duration};

use crate::program::{self, USUAL_PATH, libraries};
use crate::{cpu, embedded, schedule::Schedule};

pub const HOME: &str = "/home/ringside";
pub const HOSTS: &[u8] = b"127.0.0.1 localhost ringside\n";
const MOUNT_POINT: &str = "/mnt";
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
    /// If not, the one that `--arch` chose.
    #[arg(skip)]
    pub machine: Option<Arch>,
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
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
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
            machine: None,
        }
    }
}

impl ProgramOptions {
    pub fn job(&self) -> Result<Job> {
        let brought: Vec<PathBuf> = self
            .run
            .files
            .iter()
            .filter_map(|text| fs::canonicalize(split_file(text).0).ok())
            .collect();
        let is_data = |path: &Path| {
            fs::canonicalize(path)
                .is_ok_and(|real| brought.iter().any(|file| real.starts_with(file)))
        };
        let mut script_folder = None;
        let install = |files: &mut Files| {
            let installed = program::install(files, &self.command, self.run.uid, is_data)?;
            script_folder = installed.script_folder;
            Ok(installed.words)
        };
        let mut job = self.run.for_program(Path::new(&self.command[0])).job(install, &[])?;
        if let Some(folder) = script_folder.filter(|_| !brought.is_empty()) {
            self.run.offer_modules(&mut job, &folder)?;
        }
        Ok(job)
    }
}

impl RunOptions {
    pub fn arch(&self) -> Arch {
        self.machine.unwrap_or(cpu::chosen().arch)
    }

    /// Is `--schedule` a list of switches, and not a seed?
    fn has_switches(&self) -> bool {
        matches!(self.schedule, Some(Schedule::Switches(_)))
    }

    /// The one that `--root` names.
    pub fn tree(&self) -> Option<Root> {
        Root::of_folder(self.root.as_deref().filter(|folder| folder.as_os_str() != "none")?).ok()
    }

    /// Unless one has been chosen, the program picks the machine.
    pub fn for_program(&self, name: &Path) -> RunOptions {
        let machine = self
            .machine
            .or(cpu::choice())
            .or_else(|| program::machine_of(name, self.tree().as_ref()));
        RunOptions { machine, ..self.clone() }
    }

    /// `install` adds the program to the files, and returns the words that start it.
    pub fn job(
        &self,
        install: impl FnOnce(&mut Files) -> Result<Vec<OsString>>,
        arguments: &[OsString],
    ) -> Result<Job> {
        let choose =
            if self.finished_kernel { embedded::finished_kernel } else { embedded::kernel };
        let kernel = choose(self.arch())?.into();
        for (is_given, option) in [(self.pti, "--pti"), (self.kvm, "--kvm")] {
            ensure!(!is_given || self.arch() == Arch::X86_64, "{option} is for x86-64 only");
        }
        ensure!(
            !self.has_switches() || self.finished_kernel || embedded::follows_switches(),
            "this folder's kernel is from ringside 0.2.0, so it takes only a number for --schedule, and no `race`. Use --finished-kernel, or `ringside lab upgrade`"
        );
        let saves = self.saves.iter().map(|text| parse_save(text)).collect::<Result<_>>()?;
        let mut files = self.basic_files()?;
        let start = install(&mut files)?;
        for text in &self.files {
            self.add_file(&mut files, text)?;
        }
        let (image, mount) = self.mount(&mut files)?.unzip();
        let launch = Launch {
            mount,
            arguments: start
                .into_iter()
                .chain(arguments.to_vec())
                .map(OsString::into_vec)
                .collect(),
            environment: self.full_environment(&files.root)?,
            directory: HOME.into(),
            uid: self.uid,
            pti: self.pti,
            schedule: self.schedule.as_ref().map(Schedule::seed),
            ..Launch::default()
        };
        let plan = self.schedule.as_ref().map_or(Plan::None, Schedule::plan);
        Ok(Job {
            kernel,
            files,
            launch,
            scheduling: Scheduling { plan, has_launcher: false },
            saves,
            published: self.published.clone(),
            disk: self.disk.clone(),
            image,
            memory_mib: self.memory,
            timeout: self.timeout.filter(|time| !time.is_zero()),
            // That is how the kernel counts the program's instructions.
            icount: self.icount || self.schedule.is_some(),
            kvm: self.kvm,
            gdb_socket: None,
            instruction_limit: None,
            log_exceptions: embedded::may_triple_fault() && !self.finished_kernel && !self.kvm,
            watch: None,
            show_kernel_log: self.kernel_log,
        })
    }

    /// The options that a lesson sets, as they would be typed, each with a space after it.
    pub fn as_words(&self) -> String {
        let uid = (self.uid != ORDINARY_USER).then(|| format!("--uid {} ", self.uid));
        [
            (self.arch() != Arch::default())
                .then(|| format!("--arch {} ", cpu::named(self.arch()).option)),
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

    /// A job for one of the programs in user/.
    pub fn lesson_job(&self, name: &str, arguments: &[&str]) -> Result<Job> {
        let arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
        self.job(|files| program::install_lesson(files, name), &arguments)
    }

    fn mount(&self, files: &mut Files) -> Result<Option<(Image, Mount)>> {
        let Some(text) = &self.mount else { return Ok(None) };
        let (path, folder) = split_file(text);
        let folder = if path == Path::new(text) { Path::new(MOUNT_POINT) } else { folder };
        ensure!(
            !path.as_os_str().is_empty() && !folder.as_os_str().is_empty(),
            "--mount takes FILE or FILE:FOLDER, not {text:?}"
        );
        let real = |path: &Path| fs::canonicalize(path).ok();
        let mut others = self
            .disk
            .iter()
            .cloned()
            .chain(self.saves.iter().filter_map(|text| Some(parse_save(text).ok()?.host)));
        ensure!(
            !others.any(|other| real(path).is_some() && real(&other) == real(path)),
            "{} is mounted, so --disk and --save can't write to it too",
            path.display()
        );
        let folder =
            files.add_mount_point(&Path::new(HOME).join(folder))?.into_os_string().into_vec();
        Ok(Some((Image::new(path), Mount { folder, ..Mount::default() })))
    }

    fn basic_files(&self) -> Result<Files> {
        let mut files = Files::over(match self.root.as_deref() {
            None if cpu::named(self.arch()).is_host() => Root::of_host(),
            Some(folder) if folder.as_os_str() != "none" => Root::of_folder(folder)
                .with_context(|| format!("cannot use {} as --root", folder.display()))?,
            _ => Root::none(),
        });
        files.arch = self.arch();
        files.add_bytes(Path::new("/etc/hosts"), HOSTS, 0o644)?;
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
        embedded::install_commands(&mut files).map(|()| files)
    }

    /// Nothing of our own environment goes in, but for the kind of terminal.
    fn full_environment(&self, root: &Root) -> Result<Vec<Vec<u8>>> {
        // PATH has no way to hold a name with a colon in it.
        let own =
            root.programs.iter().filter(|folder| !folder.as_os_str().as_bytes().contains(&b':'));
        let path = env::join_paths(own.map(PathBuf::as_path).chain(USUAL_PATH.map(Path::new)))?;
        let mut all =
            vec![[b"PATH=", path.as_bytes()].concat(), format!("HOME={HOME}").into_bytes()];
        let shows_terminal = io::stdout().is_terminal() && !self.has_switches();
        if let Some(kind) = env::var_os("TERM").filter(|_| shows_terminal) {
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
        let (host, guest) = place_file(files, text)?;
        files.add_from_host(host, &guest, self.uid)?;
        // It may be a program, or anything else.
        _ = libraries::show(files, host);
        Ok(())
    }

    /// A script is at its own path, and `--file` puts things in the home folder. So what lies beside the
    /// script on the host gets a link there, and Python is told of the home folder too.
    fn offer_modules(&self, job: &mut Job, script_folder: &Path) -> Result<()> {
        for text in &self.files {
            let (host, guest) = place_file(&job.files, text)?;
            let real = fs::canonicalize(host)?;
            if let Some(word) =
                job.launch.arguments.iter_mut().find(|word| {
                    as_path(word).starts_with(&real) && script_folder.starts_with(&real)
                })
            {
                // The script is in a folder that was brought, so it is run from there.
                *word = guest.join(as_path(word).strip_prefix(&real)?).into_os_string().into_vec();
            } else if !job.files.contains(&real) && !Files::is_reserved(&real) {
                job.files.add_symlink(&real, &guest)?;
            }
        }
        if !job.launch.environment.iter().any(|setting| setting.starts_with(b"PYTHONPATH=")) {
            job.launch.environment.push(format!("PYTHONPATH={HOME}").into_bytes());
        }
        Ok(())
    }
}

/// The two paths of a `--file`. A name with a colon in it is taken whole if there is such a file.
fn split_file(text: &OsStr) -> (&Path, &Path) {
    let colon = text
        .as_bytes()
        .iter()
        .rposition(|byte| *byte == b':')
        .filter(|_| !Path::new(text).exists());
    colon.map_or((Path::new(text), Path::new(text)), |colon| split_at(text, colon))
}

fn place_file<'a>(files: &Files, text: &'a OsStr) -> Result<(&'a Path, PathBuf)> {
    let (host, guest) = split_file(text);
    ensure!(
        !host.as_os_str().is_empty() && !guest.as_os_str().is_empty(),
        "--file takes HOST or HOST:GUEST, not {text:?}"
    );
    let ends_in_slash = guest.as_os_str().as_bytes().ends_with(b"/");
    let mut guest = Path::new(HOME).join(guest);
    if host.is_file() && (ends_in_slash || files.is_directory(&guest)) {
        guest.extend(host.file_name());
    }
    Ok((host, guest))
}

fn as_path(word: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(word))
}

fn split_at(text: &OsStr, colon: usize) -> (&Path, &Path) {
    (as_path(&text.as_bytes()[..colon]), as_path(&text.as_bytes()[colon + 1..]))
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

/// The host's, for choosing how many jobs to run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
