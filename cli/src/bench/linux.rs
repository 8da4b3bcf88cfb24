//! Boots a Linux kernel in the QEMU that ringside uses, with the benchmark as its only program.

use anyhow::{Context, Result};
use cpio::newc::{Builder, trailer};
use std::io::Write;
use std::{fs::File, path::Path, time::Duration};

use crate::embedded;

const TIME_LIMIT: Duration = Duration::from_secs(900);

/// Returns what it printed.
pub fn run(kernel: &Path, arguments: &str, pti: bool, icount: bool) -> Result<String> {
    let folder = boot::private_folder()?;
    let archive = folder.path().join("initrd");
    write_archive(File::create(&archive)?)?;
    let isolation = if pti { "pti=on" } else { "pti=off" };
    let command_line = format!(
        "console=ttyS0 loglevel=0 panic=-1 tsc=reliable mitigations=off {isolation} -- {arguments}"
    );
    boot::qemu::run_linux(kernel, folder.path(), &command_line, icount, "done", TIME_LIMIT)
}

fn write_archive(mut file: File) -> Result<()> {
    file = Builder::new("dev").mode(0o040755).write(file, 0).finish()?;
    for (name, major, minor) in [("dev/console", 5, 1), ("dev/null", 1, 3), ("dev/zero", 1, 5)] {
        file = Builder::new(name)
            .mode(0o020666)
            .rdev_major(major)
            .rdev_minor(minor)
            .write(file, 0)
            .finish()?;
    }
    let program = embedded::program("bench").context("it is built in")?;
    let mut entry = Builder::new("init").mode(0o100755).write(file, program.len() as u32);
    entry.write_all(program)?;
    trailer(entry.finish()?)?;
    Ok(())
}
