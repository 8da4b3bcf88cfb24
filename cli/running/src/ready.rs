//! Checks that this host can boot the kernel.

use abi::Arch;
use anyhow::{Result, ensure};
use boot::{Ending, qemu};
use std::time::Instant;

use crate::options::RunOptions;
use crate::recording::{Script, record};
use crate::{cpu::Cpu, embedded, job};

/// Is all there that it takes to boot this machine?
pub fn check_machine(arch: Arch) -> Result<()> {
    embedded::kernel(arch)?;
    qemu::check_version(arch).map(drop)
}

pub fn boot_once(cpu: &Cpu) -> Result<String> {
    let start = Instant::now();
    let run = record(
        &job::for_lesson(&RunOptions::default(), cpu.arch, "rings", &[])?,
        Script::default(),
    )?;
    ensure!(
        run.ending == Ending::Exited(0),
        "the kernel booted, but its first program ended with {:?}",
        run.ending
    );
    Ok(format!(
        "ran a program in {}, in {:.2} s",
        cpu.words.user_mode,
        start.elapsed().as_secs_f64()
    ))
}
