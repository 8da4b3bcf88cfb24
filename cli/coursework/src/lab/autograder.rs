//! A bundle for Gradescope: its two scripts, this command, and the lab as the instructor has it.

use anyhow::{Context, Result, ensure};
use std::io::{Cursor, Write};
use std::{env, fs, path::Path};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{catalogue::Catalogue, project::Lab};
use running::cpu::x86_64;
use running::embedded;
use running::output_file::OutputFile;

pub fn write(catalogue: &Catalogue, lab: &Lab, milestone: Option<&str>, path: &Path) -> Result<()> {
    lab.ensure_has_checks()?;
    milestone.map(|name| lab.milestone(name)).transpose()?;
    let lab = &lab.name;
    ensure!(
        x86_64::CPU.is_host(),
        "the bundle carries this very command, and Gradescope runs x86-64 Linux, so make it there"
    );
    let toolchain: toml::Table = embedded::project()["rust-toolchain.toml"].parse()?;
    let channel = toolchain["toolchain"]["channel"].as_str().context("it names a toolchain")?;

    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, bytes: &[u8], mode: u32| -> Result<()> {
        zip.start_file(name, SimpleFileOptions::default().unix_permissions(mode))?;
        Ok(zip.write_all(bytes)?)
    };
    add("setup.sh", include_bytes!("setup.sh"), 0o755)?;
    add("run_autograder", include_bytes!("run_autograder"), 0o755)?;
    add("lab-name", lab.as_bytes(), 0o644)?;
    add("milestone", milestone.unwrap_or_default().as_bytes(), 0o644)?;
    add("toolchain", channel.as_bytes(), 0o644)?;
    add("ringside", &fs::read(env::current_exe()?)?, 0o755)?;
    for (name, text) in catalogue.private_files(lab) {
        add(&format!("labs/{lab}/{name}"), text.as_bytes(), 0o600)?;
    }

    let mut file = OutputFile::create_over(path, "setup.sh", "an autograder")?;
    file.write_all(&zip.finish()?.into_inner())?;
    file.keep()
}
