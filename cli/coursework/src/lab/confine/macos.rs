//! Confinement by macOS's sandbox.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::Confinement;

pub fn prepare(confinement: Confinement, _: usize) -> Result<Confinement> {
    Ok(confinement)
}

/// The last rule that matches counts.
pub fn shell(readable: &[PathBuf], folder: &Path) -> Command {
    let mut sandbox = Command::new("/usr/bin/sandbox-exec");
    let mut rules = String::from(
        r#"(version 1) (allow default) (deny network* file-read-data file-write*)
            (allow file-read-data (literal "/")) (allow file-read-data file-write* (literal "/dev/null"))"#,
    );
    let allowed = readable.iter().map(|path| (path.as_path(), ""));
    for (index, (path, more)) in allowed.chain([(folder, "file-write*")]).enumerate() {
        let mut parameter = std::ffi::OsString::from(format!("P{index}="));
        parameter.push(path.canonicalize().unwrap_or(path.into()));
        sandbox.arg("-D").arg(parameter);
        rules += &format!(r#"(allow file-read-data {more} (subpath (param "P{index}")))"#);
    }
    sandbox.args(["-p", &rules, "/bin/sh"]);
    sandbox
}

pub fn spawn(mut shell: Command, _: &[PathBuf], _: &Confinement) -> Result<Child> {
    shell.spawn().context("cannot start sandbox-exec")
}
