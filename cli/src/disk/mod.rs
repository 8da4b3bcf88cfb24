//! `ringside disk`, and what else the host does with an ext3 image.

mod audit;
mod format;
pub mod log;
pub mod read;

use anyhow::{Context, Result, bail};
use boot::TempFolder;
use clap::{Subcommand, value_parser};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// The smallest journal takes half of it.
const SMALLEST_MIB: u32 = 2;
const LARGEST_MIB: u32 = 256 << 10;

#[derive(Subcommand)]
pub enum DiskCommand {
    /// Make a file that holds an empty ext3 file system
    #[command(
        after_help = "Examples:\n  ringside disk new disk.img --size 64\n  ringside shell --mount disk.img"
    )]
    New {
        file: PathBuf,
        /// Its size. It takes room on the host only as it fills
        #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = value_parser!(u32).range(SMALLEST_MIB as i64..=LARGEST_MIB as i64))]
        size: u32,
    },
}

pub fn disk(DiskCommand::New { file, size }: &DiskCommand) -> Result<u8> {
    new(file, *size).map(|()| 0)
}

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
