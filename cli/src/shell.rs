//! `ringside shell`: busybox's shell in the guest, with the lessons on its PATH.

use anyhow::{Context, Result, ensure};
use boot::Files;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::options::RunOptions;
use crate::{embedded, failure};
use crate::{program, x86_64::HOST_IS_X86_LINUX};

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
    let (host, guest) = (find_busybox()?, Path::new("/bin/busybox"));
    files.add_from_host(&host, guest, 0)?;
    program::add_libraries_if_any(files, &host);
    let commands = Command::new(&host)
        .arg("--list")
        .stdin(Stdio::null())
        .output()
        .context("cannot start busybox")?;
    for name in String::from_utf8(commands.stdout)?.lines().filter(|name| *name != "busybox") {
        files.add_symlink(&guest.with_file_name(name), guest)?;
    }
    files.add_symlink(Path::new("/usr/bin/env"), guest)?;
    for name in embedded::program_names() {
        program::install_lesson(files, name)?;
    }
    Ok(vec!["/bin/sh".into()])
}
