//! `ringside shell`: busybox's shell in the guest, with the lessons on its PATH.

use anyhow::{Context, Result, ensure};
use boot::Files;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{ffi::OsString, fs};

use crate::options::RunOptions;
use crate::program::{self, libraries};
use crate::{embedded, failure, x86_64::HOST_IS_X86_LINUX};

pub fn shell(options: &RunOptions, arguments: &[OsString]) -> Result<u8> {
    let mut options = options.clone();
    options.environment.insert(0, r"PS1=ringside:\w\$ ".into());
    failure::exit_status(boot::stdio::run(
        options.job(install, arguments)?,
        arguments.is_empty(),
        &mut boot::stdio::NoTracer,
    )?)
}

pub fn find_busybox() -> Result<PathBuf> {
    ensure!(
        HOST_IS_X86_LINUX,
        "the shell is the host's own busybox, so it needs an x86-64 Linux host"
    );
    let fix = boot::qemu::install_command(["busybox-static", "busybox", "busybox", "busybox"]);
    which::which("busybox")
        .ok()
        .with_context(|| format!("busybox is not installed. To install it: {fix}"))
}

fn install(files: &mut Files) -> Result<Vec<OsString>> {
    let guest = Path::new("/bin/busybox");
    if !files.root.is_host() && files.root.find(Path::new("/bin/sh")).is_some() {
        return install_lessons(files).map(|()| vec!["/bin/sh".into()]);
    }
    let host = find_busybox()?;
    if files.root.find(guest) != Some(fs::canonicalize(&host)?) {
        files.add_from_host(&host, guest, 0)?;
    }
    libraries::show(files, &host)?;
    let commands = Command::new(&host)
        .arg("--list")
        .stdin(Stdio::null())
        .output()
        .context("cannot start busybox")?;
    // It stands in for whichever of its commands the guest lacks.
    let names = String::from_utf8(commands.stdout)?;
    for link in names.lines().map(|name| guest.with_file_name(name)).chain(["/usr/bin/env".into()])
    {
        if !files.contains(&link) {
            files.add_symlink(&link, guest)?;
        }
    }
    install_lessons(files).map(|()| vec![guest.into(), "sh".into()])
}

fn install_lessons(files: &mut Files) -> Result<()> {
    for name in embedded::program_names() {
        program::install_lesson(files, name)?;
    }
    Ok(())
}
