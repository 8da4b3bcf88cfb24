//! `ringside doctor`: what is missing, and the command that fixes it.

use abi::Arch;
use anyhow::{Context, Result, ensure};
use boot::{Ending, qemu};
use std::time::Instant;

use crate::boot_command::project::find_make;
use crate::program::compile;
use crate::recording::{Script, record};
use crate::stage::Scene;
use crate::style::{self, BAD, GOOD, PLAIN};
use crate::{cpu::chosen, debug, embedded, shell};

type Check = fn() -> Result<String>;

/// Each with whether everything depends on it.
const CHECKS: [(&str, bool, Check); 9] = [
    ("QEMU", true, || qemu::check_version(chosen().arch)),
    ("booting", true, boot_once),
    (".c files", false, || Ok(compile::find_compiler(chosen().arch, false)?.join(" "))),
    (".cpp files", false, || Ok(compile::find_compiler(chosen().arch, true)?.join(" "))),
    (".rs files", false, || {
        let target = chosen().tools.program_target;
        compile::check_rust_target(target).map(|()| target.into())
    }),
    (".py files", false, python),
    ("shell", false, || Ok(shell::find_busybox(chosen().arch)?.display().to_string())),
    ("C kernels", false, || Ok(find_make()?.display().to_string())),
    ("debug", false, || Ok(debug::find_gdb(chosen())?.display().to_string())),
];

pub fn doctor() -> Result<u8> {
    let mut is_usable = true;
    for (name, is_needed, check) in CHECKS {
        if is_needed && !is_usable {
            continue;
        }
        match check() {
            Ok(found) => style::line(GOOD, &format!("ok       {name:<10} {found}"))?,
            Err(problem) if is_needed => {
                is_usable = false;
                style::line(BAD, &format!("MISSING  {name:<10} {problem:#}"))?;
            }
            Err(problem) => style::line(PLAIN, &format!("optional {name:<10} {problem:#}"))?,
        }
    }
    Ok(!is_usable as u8)
}

/// Is all there that it takes to boot this machine?
pub fn check_machine(arch: Arch) -> Result<()> {
    embedded::kernel(arch)?;
    qemu::check_version(arch).map(drop)
}

pub fn boot_once() -> Result<String> {
    let start = Instant::now();
    let run = record(&Scene::new("rings", "").job()?, Script::default())?;
    ensure!(
        run.ending == Ending::Exited(0),
        "the kernel booted, but its first program ended with {:?}",
        run.ending
    );
    Ok(format!(
        "ran a program in {}, in {:.2} s",
        chosen().words.user_mode,
        start.elapsed().as_secs_f64()
    ))
}

fn python() -> Result<String> {
    ensure!(chosen().is_host(), "they need an {} Linux host, or --root", chosen().name);
    let fix = qemu::install_command(["python3", "python3", "python", "python"]);
    Ok(which::which("python3")
        .ok()
        .with_context(|| format!("python3 is not installed. To install it: {fix}"))?
        .display()
        .to_string())
}
