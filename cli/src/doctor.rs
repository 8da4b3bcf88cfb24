//! `ringside doctor`: what is missing, and the command that fixes it.

use anyhow::{Context, Result, ensure};
use boot::{Ending, qemu};
use std::time::Instant;

use crate::program::compile;
use crate::recording::{Script, record};
use crate::stage::Scene;
use crate::style::{self, BAD, GOOD, PLAIN};
use crate::{debug, shell, x86_64};

type Check = fn() -> Result<String>;

/// Each with whether everything depends on it.
const CHECKS: [(&str, bool, Check); 8] = [
    ("QEMU", true, qemu::check_version),
    ("booting", true, boot_once),
    (".c files", false, || Ok(compile::find_c_compiler()?.join(" "))),
    (".cpp files", false, || Ok(compile::find_cpp_compiler()?.join(" "))),
    (".rs files", false, || {
        compile::check_rust_target(x86_64::PROGRAM_TARGET).map(|()| x86_64::PROGRAM_TARGET.into())
    }),
    (".py files", false, python),
    ("shell", false, || Ok(shell::find_busybox()?.display().to_string())),
    ("debug", false, || Ok(debug::find_gdb()?.display().to_string())),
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

pub fn boot_once() -> Result<String> {
    let start = Instant::now();
    let run = record(&Scene::new("rings", "").job()?, Script::default())?;
    ensure!(
        run.ending == Ending::Exited(0),
        "the kernel booted, but its first program ended with {:?}",
        run.ending
    );
    Ok(format!("ran a program in ring 3, in {:.2} s", start.elapsed().as_secs_f64()))
}

fn python() -> Result<String> {
    ensure!(x86_64::HOST_IS_X86_LINUX, "they need an x86-64 Linux host");
    let fix = qemu::install_command(["python3", "python3", "python", "python"]);
    Ok(which::which("python3")
        .ok()
        .with_context(|| format!("python3 is not installed. To install it: {fix}"))?
        .display()
        .to_string())
}
