//! `ringside bench`.

use abi::Arch;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use std::fs;
use std::path::{Path, PathBuf};

use running::{cpu, style};
use showing::bench::{DISK, GROWTH, PROGRAMS, USUAL, measure, outside, report};

#[derive(Args)]
pub struct BenchOptions {
    /// The rows to measure; without any, the usual ones. `growth`, `disk`, `programs` and `outside` name more groups
    #[arg(value_name = "ROW")]
    rows: Vec<String>,
    /// Only count instructions, which does not depend on the host
    #[arg(long)]
    icount: bool,
    /// Also run the same program on this Linux kernel, in the same QEMU
    #[arg(long, value_name = "VMLINUZ")]
    linux: Option<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
}

pub fn bench(options: &BenchOptions, arch: Arch) -> Result<u8> {
    let mut rows = choose(&options.rows)?;
    if let Some(kernel) = &options.linux {
        fs::File::open(kernel)
            .with_context(|| format!("cannot read the Linux kernel {}", kernel.display()))?;
    }
    let has_programs = cpu::named(arch).is_host() && Path::new("/usr/bin/python3").exists();
    if options.rows.is_empty() && options.linux.is_some() && !options.icount {
        rows.extend(&DISK[..3]);
    }
    ensure!(
        !options.icount || !rows.iter().any(|row| DISK.contains(row)),
        "the disk's rows are only timed, so they don't go with --icount"
    );
    if options.rows.is_empty() && options.linux.is_some() && has_programs {
        rows.extend(PROGRAMS);
    }
    ensure!(
        has_programs || !rows.iter().any(|row| PROGRAMS.contains(row)),
        "whole programs need an {} Linux host with /usr/bin/python3",
        cpu::named(arch).name
    );
    // Every ratio is to this one.
    if rows.first().is_some_and(|first| *first != USUAL[0]) {
        rows.insert(0, USUAL[0]);
    }
    let names: Vec<&str> = rows.iter().map(|(name, _)| *name).collect();
    let columns = if names.is_empty() {
        Vec::new()
    } else {
        measure(arch, &names, options.icount, options.linux.as_deref())?
    };
    let outside = if options.rows.iter().any(|row| row == "outside") {
        outside::measure(arch, options.linux.as_deref())?
    } else {
        Vec::new()
    };
    let text = if options.json {
        report::json(arch, &rows, &columns, &outside)?
    } else {
        report::tables(arch, &rows, &columns, &outside)?
    };
    style::line(style::PLAIN, &text).map(|()| 0)
}

fn choose(words: &[String]) -> Result<Vec<(&'static str, &'static str)>> {
    let mut rows = if words.is_empty() { USUAL.to_vec() } else { Vec::new() };
    for word in words {
        match USUAL
            .iter()
            .chain(&GROWTH)
            .chain(&DISK)
            .chain(&PROGRAMS)
            .find(|(name, _)| name == word)
        {
            Some(row) => rows.push(*row),
            None if word == "growth" => rows.extend(GROWTH),
            None if word == "disk" => rows.extend(DISK),
            None if word == "programs" => rows.extend(PROGRAMS),
            None if word == "outside" => {}
            None => bail!(
                "there is no row called {word:?}. There are {}, growth, disk, programs and outside",
                USUAL.map(|(name, _)| name).join(", ")
            ),
        }
    }
    Ok(rows)
}
