//! What the host does with an ext3 image: makes it, reads it and checks it.

mod audit;
mod format;
pub mod log;
pub mod read;

use anyhow::{Context, Result, bail};
use boot::TempFolder;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// The smallest journal takes half of it.
pub const SMALLEST_MIB: u32 = 2;
pub const LARGEST_MIB: u32 = 256 << 10;

pub fn new(path: &Path, mib: u32) -> Result<()> {
    let cannot = || format!("cannot make {}", path.display());
    let file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} already exists, and a new disk would wipe it", path.display())
        }
        file => file.with_context(cannot)?,
    };
    format::format(&file, mib).inspect_err(|_| _ = fs::remove_file(path)).with_context(cannot)
}

/// A small disk for a lesson or a check, which goes when this does.
pub struct Blank(TempFolder);

impl Blank {
    pub fn new() -> Result<Blank> {
        Blank::of_size(SMALLEST_MIB)
    }

    pub fn with_a_used_log() -> Result<Blank> {
        let blank = Blank::new()?;
        log::Log::open(&blank.path())?.fill_with_rubbish().map(|()| blank)
    }

    pub fn of_size(mib: u32) -> Result<Blank> {
        let blank = Blank(boot::private_folder()?);
        new(&blank.path(), mib).map(|()| blank)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("disk")
    }
}
