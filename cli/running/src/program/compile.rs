//! Builds a static Linux executable from source.

use abi::Arch;
use anyhow::{Context, Result, anyhow, ensure};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use super::extension;
use crate::{cpu, failure::cannot_execute};

const CPP: [&str; 4] = ["cc", "cpp", "cxx", "c++"];

fn is_cpp(source: &Path) -> bool {
    CPP.contains(&extension(source).as_str())
}

pub fn is_c_or_cpp(source: &Path) -> bool {
    extension(source) == "c" || is_cpp(source)
}

/// The words that start a compiler for Linux on that machine.
pub fn find_compiler(arch: Arch, is_for_cpp: bool) -> Result<Vec<String>> {
    let (cpu, split) = (cpu::named(arch), |words: &str| -> Vec<String> {
        words.split_whitespace().map(String::from).collect()
    });
    let (language, variable, gnu, plain) =
        if is_for_cpp { ("C++", "CXX", "g++", "c++") } else { ("C", "CC", "gcc", "cc") };
    let variable = if arch == Arch::Arm64 { format!("{variable}_ARM64") } else { variable.into() };
    if let Some(chosen) = env::var(variable).ok().filter(|words| !words.trim().is_empty()) {
        return Ok(if Path::new(&chosen).is_file() { vec![chosen] } else { split(&chosen) });
    }
    let (native, packages): (&[&str], _) = match (cpu.is_host(), is_for_cpp) {
        (true, false) => (&["musl-gcc", "cc"], ["musl-tools", "musl-gcc", "musl", "zig"]),
        (true, true) => (&["c++"], ["g++", "gcc-c++ libstdc++-static", "gcc", "zig"]),
        (false, _) => (&[], [cpu.tools.cross_packages[is_for_cpp as usize], "zig", "zig", "zig"]),
    };
    let name = cpu.tools.rust_name;
    let cross =
        [format!("{name}-linux-gnu-{gnu}"), format!("zig {plain} -target {name}-linux-musl")];
    let mut choices = native.iter().copied().chain(cross.iter().map(String::as_str)).map(split);
    choices.find(|words| which::which(&words[0]).is_ok()).ok_or_else(|| {
        let fix = boot::qemu::install_command(packages);
        anyhow!("no {language} compiler for {} Linux was found. To install one: {fix}", cpu.name)
    })
}

fn c_or_cpp(arch: Arch, sources: &[&Path]) -> Result<Command> {
    let words = find_compiler(arch, sources.iter().any(|source| is_cpp(source)))?;
    let mut command = Command::new(&words[0]);
    // Not optimised, so that the program does just what its source says, even when that is to crash.
    command.args(&words[1..]).args(["-static", "-g", "-pthread"]);
    for source in sources {
        // The compiler would take HELLO.C for C++, and not know HELLO.CPP at all.
        command.args(["-x", if is_cpp(source) { "c++" } else { "c" }]).arg(as_operand(source));
    }
    command.args(["-x", "none", "-lm"]);
    Ok(command)
}

pub fn check_rust_target(target: &str) -> Result<()> {
    let output = Command::new("rustc").args(["--print=target-libdir", "--target", target]).output();
    let output = output.context("rustc is not installed. To install it, see https://rustup.rs")?;
    let is_installed = Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists();
    ensure!(
        is_installed,
        "Rust's {target} target is not installed. To install it: rustup target add {target}"
    );
    Ok(())
}

fn rust(arch: Arch, source: &Path) -> Result<Command> {
    let target = cpu::named(arch).tools.program_target;
    check_rust_target(target)?;
    // rustc would name the crate after the file, and refuse a name with a space or a dot.
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let name: String = stem
        .chars()
        .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' })
        .collect();
    let mut command = Command::new("rustc");
    command
        .args([
            "--edition=2024",
            "-g",
            "-Clinker=rust-lld",
            // At fixed addresses, as a static C program is, so that the grader knows where to watch it.
            "-Crelocation-model=static",
            "--target",
            target,
            "--crate-name",
            &name,
        ])
        .arg(as_operand(source));
    Ok(command)
}

/// A name that starts with a dash or an @ would be read as an option.
fn as_operand(source: &Path) -> std::path::PathBuf {
    if source.to_string_lossy().starts_with(['-', '@']) {
        Path::new(".").join(source)
    } else {
        source.into()
    }
}

/// Warnings are for a person, and stay out of a stderr that something else is reading.
pub fn for_a_person(arch: Arch, sources: &[&Path]) -> Result<Vec<u8>> {
    let (program, warnings) = build(arch, sources)?;
    if io::stderr().is_terminal() {
        io::stderr().write_all(&warnings)?;
    }
    Ok(program)
}

pub fn quietly(arch: Arch, source: &Path) -> Result<Vec<u8>> {
    ensure!(source.is_file(), "there is no program or file called {}", source.display());
    Ok(build(arch, &[source])?.0)
}

pub fn command(arch: Arch, sources: &[&Path], program: &Path) -> Result<Command> {
    let mut command = if extension(sources[0]) == "rs" {
        rust(arch, sources[0])?
    } else {
        c_or_cpp(arch, sources)?
    };
    command.arg("-o").arg(program);
    Ok(command)
}

fn build(arch: Arch, sources: &[&Path]) -> Result<(Vec<u8>, Vec<u8>)> {
    let folder = tempfile::tempdir()?;
    let program = folder.path().join("program");
    let warnings = succeed(&mut command(arch, sources, &program)?, sources)?;
    Ok((fs::read(program).context("the compiler made no program")?, warnings))
}

/// Runs a compiler on these sources, and returns its warnings.
pub fn succeed(command: &mut Command, sources: &[&Path]) -> Result<Vec<u8>> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| {
        format!("cannot start the compiler {}", command.get_program().display())
    })?;
    if !output.status.success() {
        return Err(cannot_execute(format!(
            "{} did not compile:\n{}",
            sources.iter().map(|source| source.to_string_lossy()).collect::<Vec<_>>().join(" "),
            String::from_utf8_lossy(&output.stderr).trim_end()
        )));
    }
    Ok(output.stderr)
}
