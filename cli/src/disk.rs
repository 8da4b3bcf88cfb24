//! `ringside disk`.

use anyhow::Result;
use clap::{Subcommand, value_parser};
use std::path::PathBuf;

use running::disk::{self, LARGEST_MIB, SMALLEST_MIB};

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
    disk::new(file, *size).map(|()| 0)
}
