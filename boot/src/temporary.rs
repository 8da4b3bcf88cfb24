//! Temporary folders that go away even if we are killed.

use anyhow::{Context, Result};
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::process::{Child, Command, Stdio};
use std::{env, fs::Permissions, io, path::Path};
use tempfile::TempDir;

/// No other user can look into it.
pub struct TempFolder {
    folder: Option<TempDir>,
    sweeper: Child,
}

pub fn private_folder() -> Result<TempFolder> {
    TempFolder::new(&env::temp_dir(), "ringside-").context("cannot make a temporary folder")
}

impl TempFolder {
    /// For files that are to be renamed into `folder`, which they can be only on the same file system.
    pub fn hidden_in(folder: &Path) -> io::Result<TempFolder> {
        TempFolder::new(folder, ".ringside-")
    }

    fn new(parent: &Path, prefix: &str) -> io::Result<TempFolder> {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(prefix).permissions(private).tempdir_in(parent)?;
        let sweeper = when_we_end(r#"command -p rm -rf "$0""#).arg(folder.path()).spawn()?;
        Ok(TempFolder { folder: Some(folder), sweeper })
    }

    pub fn path(&self) -> &Path {
        self.folder.as_ref().expect("only drop takes it").path()
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        self.folder = None;
        _ = self.sweeper.kill();
        _ = self.sweeper.wait();
    }
}

/// A killed process runs no clean-up code, but its pipes close. This shell waits for its stdin to do
/// that. It has a process group of its own, so that a signal to ours spares it.
pub(crate) fn when_we_end(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("read -r _; {script}")]).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
