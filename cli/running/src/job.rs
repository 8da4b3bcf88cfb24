//! From the options and a program to a `Job`, which is all that the boot crate needs in order to run it.

use abi::schedule::{Plan, Scheduling};
use abi::{Arch, archive::Launch};
use anyhow::{Context, Result, ensure};
use boot::{Files, Job, Root};
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::guest_files::{self, HOME, parse_save, split_file};
use crate::program::{self, USUAL_PATH};
use crate::{embedded, options::RunOptions, schedule::Schedule, target::Target};

const LESSON_TIME_LIMIT: Duration = Duration::from_secs(600);

/// `command` is a program and its arguments, as the user typed them.
pub fn for_command(options: &RunOptions, target: &Target, command: &[OsString]) -> Result<Job> {
    let target = target_for(options, target, Path::new(&command[0]));
    let brought: Vec<PathBuf> =
        options.files.iter().filter_map(|text| fs::canonicalize(split_file(text).0).ok()).collect();
    let is_data = |path: &Path| {
        fs::canonicalize(path).is_ok_and(|real| brought.iter().any(|file| real.starts_with(file)))
    };
    let mut script_folder = None;
    let install = |files: &mut Files| {
        let installed = program::install(files, &target, command, options.uid, is_data)?;
        script_folder = installed.script_folder;
        Ok(installed.words)
    };
    let mut job = new(options, &target, install, &[])?;
    if let Some(folder) = script_folder.filter(|_| !brought.is_empty()) {
        guest_files::offer_modules(options, &mut job, &folder)?;
    }
    Ok(job)
}

/// One of the programs in user/, on the built-in kernel.
pub fn for_lesson(options: &RunOptions, arch: Arch, name: &str, arguments: &[&str]) -> Result<Job> {
    let options =
        &RunOptions { timeout: options.timeout.or(Some(LESSON_TIME_LIMIT)), ..options.clone() };
    let target = Target::built_in(arch);
    let arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
    new(options, &target, |files| program::install_lesson(files, &target, name), &arguments)
}

/// Unless a machine has been chosen, the program picks it.
pub fn target_for(options: &RunOptions, target: &Target, program: &Path) -> Target {
    let chosen = target.chosen.or_else(|| program::machine_of(program, options.tree().as_ref()));
    Target { chosen, ..target.clone() }
}

/// `install` adds the program to the files, and returns the words that start it.
pub fn new(
    options: &RunOptions,
    target: &Target,
    install: impl FnOnce(&mut Files) -> Result<Vec<OsString>>,
    arguments: &[OsString],
) -> Result<Job> {
    let kernel = match options.finished_kernel {
        true => embedded::kernel(target.arch())?.into(),
        false => target.kernel()?,
    };
    for (is_given, option) in [(options.pti, "--pti"), (options.kvm, "--kvm")] {
        ensure!(!is_given || target.arch() == Arch::X86_64, "{option} is for x86-64 only");
    }
    ensure!(
        !options.has_switches() || options.finished_kernel || target.follows_switches(),
        "this folder's kernel is from ringside 0.2.0, so it takes only a number for --schedule, and no `race`. Use --finished-kernel, or `ringside lab upgrade`"
    );
    let saves = options.saves.iter().map(|text| parse_save(text)).collect::<Result<_>>()?;
    let mut files = guest_files::basic(options, target)?;
    let start = install(&mut files)?;
    for text in &options.files {
        guest_files::add_file(options, &mut files, text)?;
    }
    let (image, mount) = guest_files::mount(options, &mut files)?.unzip();
    let launch = Launch {
        mount,
        arguments: start.into_iter().chain(arguments.to_vec()).map(OsString::into_vec).collect(),
        environment: environment(options, &files.root)?,
        directory: HOME.into(),
        uid: options.uid,
        pti: options.pti,
        schedule: options.schedule.as_ref().map(Schedule::seed),
        ..Launch::default()
    };
    let plan = options.schedule.as_ref().map_or(Plan::None, Schedule::plan);
    Ok(Job {
        kernel,
        files,
        launch,
        scheduling: Scheduling { plan, has_launcher: false },
        saves,
        published: options.published.clone(),
        disk: options.disk.clone(),
        image,
        memory_mib: options.memory,
        timeout: options.timeout.filter(|time| !time.is_zero()),
        // That is how the kernel counts the program's instructions.
        icount: options.icount || options.schedule.is_some(),
        kvm: options.kvm,
        gdb_socket: None,
        instruction_limit: None,
        log_exceptions: target.may_triple_fault() && !options.finished_kernel && !options.kvm,
        watch: None,
        show_kernel_log: options.kernel_log,
    })
}

/// Nothing of our own environment goes in, but for the kind of terminal.
fn environment(options: &RunOptions, root: &Root) -> Result<Vec<Vec<u8>>> {
    // PATH has no way to hold a name with a colon in it.
    let own = root.programs.iter().filter(|folder| !folder.as_os_str().as_bytes().contains(&b':'));
    let path = env::join_paths(own.map(PathBuf::as_path).chain(USUAL_PATH.map(Path::new)))?;
    let mut all = vec![[b"PATH=", path.as_bytes()].concat(), format!("HOME={HOME}").into_bytes()];
    let shows_terminal = io::stdout().is_terminal() && !options.has_switches();
    if let Some(kind) = env::var_os("TERM").filter(|_| shows_terminal) {
        all.push([b"TERM=", kind.as_bytes()].concat());
    }
    for setting in &options.environment {
        let bytes = setting.as_bytes();
        let equals = bytes.iter().position(|byte| *byte == b'=').filter(|at| *at > 0);
        let name = &bytes
            [..=equals.with_context(|| format!("--env takes NAME=VALUE, not {setting:?}"))?];
        all.retain(|old| !old.starts_with(name));
        all.push(bytes.to_vec());
    }
    Ok(all)
}
