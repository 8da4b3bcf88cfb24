//! Where students' code is built. It is one folder for every build, so only what differs is compiled.

use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use super::definition::RUST_FLAGS;
use crate::data_file::{self, Tree};
use crate::embedded::Build;
use crate::style::Progress;

const TARGET: &str = "x86_64-unknown-none";

pub struct Workshop(PathBuf);

/// The compiler's own words.
#[derive(Debug)]
pub struct CompileError(String);

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it does not compile:\n{}", self.0.trim_end())
    }
}

impl std::error::Error for CompileError {}

impl Workshop {
    /// RINGSIDE_WORK names another place, such as one that has been warmed up.
    pub fn new(usual: &Path) -> Result<Workshop> {
        let folder =
            path::absolute(env::var_os("RINGSIDE_WORK").map_or(usual.into(), PathBuf::from))?
                .join("ringside-workshop");
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Workshop(folder))
    }

    pub fn build(&self, sources: Tree) -> Result<Build> {
        let lock = File::create(self.0.join(".lock"))?;
        lock.lock()?;
        let progress = Progress;
        progress.show(if self.0.join("target").exists() {
            "building"
        } else {
            "building, which is slow only the first time"
        });
        for stale in data_file::read_tree(&self.0, &data_file::is_source)?
            .keys()
            .filter(|path| !sources.contains_key(*path))
        {
            fs::remove_file(self.0.join(stale))?;
        }
        data_file::write_tree(&self.0, &sources)?;

        let output = Command::new("cargo")
            .args(["build", "--quiet", "--color=never", "--target", TARGET, "--target-dir=target", "-p", "ringside-kernel", "-p", "ringside-user"])
            .current_dir(&self.0)
            .env("CARGO_ENCODED_RUSTFLAGS", RUST_FLAGS.join("\x1f"))
            .stdin(Stdio::null())
            .output()
            .context("the labs need Rust, and cargo is not installed. To install it, see https://rustup.rs")?;
        let complaints = String::from_utf8_lossy(&output.stderr).into_owned();
        // A missing target or a failed download is the machine's fault, and must not cost a student marks.
        let is_students = complaints.contains("could not compile `ringside-")
            || complaints.contains("custom build command for `ringside-");
        if !output.status.success() {
            anyhow::ensure!(
                is_students && !complaints.contains("rustup target add"),
                "cargo failed:\n{complaints}"
            );
            return Err(CompileError(complaints).into());
        }

        let built =
            |name: &str| fs::read(self.0.join("target").join(TARGET).join("debug").join(name));
        let names = sources
            .keys()
            .filter_map(|path| path.strip_prefix("user/src/bin/")?.strip_suffix(".rs"));
        let programs: BTreeMap<String, Vec<u8>> =
            names.filter_map(|name| Some((name.into(), built(name).ok()?))).collect();
        Ok(Build {
            kernel: built("kernel")?,
            programs,
            root: self.0.display().to_string(),
            sources,
        })
    }
}
