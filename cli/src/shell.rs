//! `ringside shell`: busybox's shell in the guest, with the lessons on its PATH.

use abi::Arch;
use anyhow::{Context, Result, ensure};
use boot::{Ending, Files};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, ffi::OsString, fs, time::Duration};

use running::job;
use running::options::RunOptions;
use running::program::{self, libraries};
use running::recording::{self, Script};
use running::target::Target;
use running::{cpu, embedded, failure};
use showing::coroner;

const BUSYBOX: &str = "/bin/busybox";

pub fn shell(options: &RunOptions, target: &Target, arguments: &[OsString]) -> Result<u8> {
    // A tree's own shell picks the machine, before the host's does.
    let tree = options.tree();
    let in_tree =
        |name: &&str| tree.as_ref().is_some_and(|tree| tree.find(name.as_ref()).is_some());
    let mut options = options.clone();
    let target = job::target_for(
        &options,
        target,
        ["/bin/sh", BUSYBOX].into_iter().find(in_tree).unwrap_or("sh").as_ref(),
    );
    options.environment.insert(0, r"PS1=ringside:\w\$ ".into());
    failure::exit_status(boot::stdio::run(
        job::new(&options, &target, |files| install(files, &target), arguments)?,
        arguments.is_empty(),
        &mut boot::stdio::NoTracer,
    )?)
}

/// ./ringside fetches one for ARM64, and names it in this variable.
pub fn find_busybox(arch: Arch) -> Result<PathBuf> {
    let cpu = cpu::named(arch);
    if let Some(path) = env::var_os("RINGSIDE_BUSYBOX") {
        return Ok(path.into());
    }
    ensure!(
        cpu.is_host(),
        "the shell is busybox, and this host has none for {} Linux. Give --root a tree that has one, or name a static one in RINGSIDE_BUSYBOX",
        cpu.name
    );
    let fix = boot::qemu::install_command(["busybox-static", "busybox", "busybox", "busybox"]);
    which::which("busybox")
        .ok()
        .with_context(|| format!("busybox is not installed. To install it: {fix}"))
}

fn install(files: &mut Files, target: &Target) -> Result<Vec<OsString>> {
    let guest = Path::new(BUSYBOX);
    if let Some(own) = files.root.find(Path::new("/bin/sh")).filter(|_| !files.root.is_host()) {
        program::check_executable(files.arch, &own)?;
        return install_lessons(files, target).map(|()| vec!["/bin/sh".into()]);
    }
    let in_tree = files.root.find(guest).filter(|_| !files.root.is_host());
    if let Some(own) = in_tree {
        program::check_executable(files.arch, &own)?;
    } else {
        let host = find_busybox(files.arch)?;
        program::check_executable(files.arch, &host)?;
        if files.root.find(guest) != Some(fs::canonicalize(&host)?) {
            files.add_from_host(&host, guest, 0)?;
        }
        libraries::show(files, &host)?;
    }
    // It stands in for whichever of its commands the guest lacks.
    let names = list_commands(files, target, guest)?;
    for link in names.lines().map(|name| guest.with_file_name(name)).chain(["/usr/bin/env".into()])
    {
        if !files.contains(&link) {
            files.add_symlink(&link, guest)?;
        }
    }
    install_lessons(files, target).map(|()| vec![guest.into(), "sh".into()])
}

/// Only a guest can run another machine's busybox.
fn list_commands(files: &Files, target: &Target, busybox: &Path) -> Result<String> {
    if let Some(host) = files.root.find(busybox).filter(|_| files.root.is_host()) {
        let output = Command::new(host).arg("--list").stdin(Stdio::null()).output();
        return Ok(String::from_utf8(output.context("cannot start busybox")?.stdout)?);
    }
    let options = RunOptions { timeout: Some(Duration::from_secs(60)), ..RunOptions::default() };
    let mut job = job::new(&options, target, |_| Ok(vec![busybox.into(), "--list".into()]), &[])?;
    job.files = files.clone();
    let run = recording::record(&job, Script::default())?;
    ensure!(
        run.ending == Ending::Exited(0),
        "`busybox --list` {}. {}",
        coroner::describe(run.ending),
        run.output.trim_end()
    );
    Ok(run.output)
}

fn install_lessons(files: &mut Files, target: &Target) -> Result<()> {
    for name in embedded::program_names() {
        program::install_lesson(files, target, name)?;
    }
    Ok(())
}
