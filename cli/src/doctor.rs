//! `ringside doctor`: what is missing, and the command that fixes it.

use anyhow::{Context, Result, ensure};
use boot::qemu;

use crate::{debug, shell};
use running::cpu::Cpu;
use running::own_kernel::project::find_make;
use running::program::compile;
use running::ready::boot_once;
use running::style::{self, BAD, GOOD, PLAIN};

type Check = fn(&Cpu) -> Result<String>;

/// Each with whether everything depends on it.
const CHECKS: [(&str, bool, Check); 9] = [
    ("QEMU", true, |cpu| qemu::check_version(cpu.arch)),
    ("booting", true, boot_once),
    (".c files", false, |cpu| Ok(compile::find_compiler(cpu.arch, false)?.join(" "))),
    (".cpp files", false, |cpu| Ok(compile::find_compiler(cpu.arch, true)?.join(" "))),
    (".rs files", false, |cpu| {
        let target = cpu.tools.program_target;
        compile::check_rust_target(target).map(|()| target.into())
    }),
    (".py files", false, python),
    ("shell", false, |cpu| Ok(shell::find_busybox(cpu.arch)?.display().to_string())),
    ("C kernels", false, |_| Ok(find_make()?.display().to_string())),
    ("debug", false, |cpu| Ok(debug::find_gdb(cpu)?.display().to_string())),
];

pub fn doctor(cpu: &Cpu) -> Result<u8> {
    let mut is_usable = true;
    for (name, is_needed, check) in CHECKS {
        if is_needed && !is_usable {
            continue;
        }
        match check(cpu) {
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

fn python(cpu: &Cpu) -> Result<String> {
    ensure!(cpu.is_host(), "they need an {} Linux host, or --root", cpu.name);
    let fix = qemu::install_command(["python3", "python3", "python", "python"]);
    Ok(which::which("python3")
        .ok()
        .with_context(|| format!("python3 is not installed. To install it: {fix}"))?
        .display()
        .to_string())
}
