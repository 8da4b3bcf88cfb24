//! Builds a static x86-64 Linux executable from one source file.

use anyhow::{Context, Result, anyhow, ensure};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::failure::cannot_execute;
use crate::x86_64::{CROSS_COMPILER, HOST_IS_X86_LINUX, PROGRAM_TARGET};

/// The words that start a C compiler for x86-64 Linux.
pub fn find_c_compiler() -> Result<Vec<String>> {
    if let Some(chosen) = env::var("CC").ok().filter(|words| !words.trim().is_empty()) {
        let is_one_path = Path::new(&chosen).is_file();
        return Ok(if is_one_path {
            vec![chosen]
        } else {
            chosen.split_whitespace().map(String::from).collect()
        });
    }
    let native: &[&str] = if HOST_IS_X86_LINUX { &["musl-gcc", "cc"] } else { &[] };
    let choices = native
        .iter()
        .chain(&[CROSS_COMPILER])
        .map(|words| words.split(' ').map(String::from).collect::<Vec<_>>());
    choices.into_iter().find(|words| which::which(&words[0]).is_ok()).ok_or_else(|| {
        let fix =
            if HOST_IS_X86_LINUX { ["musl-tools", "musl-gcc", "musl", "zig"] } else { ["zig"; 4] };
        anyhow!(
            "no C compiler for x86-64 Linux was found. To install one: {}",
            boot::qemu::install_command(fix)
        )
    })
}

fn c(source: &Path) -> Result<Command> {
    let words = find_c_compiler()?;
    let mut command = Command::new(&words[0]);
    // Not optimised, so that the program does just what its source says, even when that is to crash.
    command
        .args(&words[1..])
        .args(["-static", "-g", "-pthread"])
        .arg(as_operand(source))
        .arg("-lm");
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

fn rust(source: &Path) -> Result<Command> {
    check_rust_target(PROGRAM_TARGET)?;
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
            "--target",
            PROGRAM_TARGET,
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
pub fn for_a_person(source: &Path) -> Result<Vec<u8>> {
    let (program, warnings) = build(source)?;
    if io::stderr().is_terminal() {
        io::stderr().write_all(&warnings)?;
    }
    Ok(program)
}

pub fn quietly(source: &Path) -> Result<Vec<u8>> {
    ensure!(source.is_file(), "there is no program or file called {}", source.display());
    Ok(build(source)?.0)
}

pub fn command(source: &Path, program: &Path) -> Result<Command> {
    let mut command =
        if source.extension().is_some_and(|end| end == "rs") { rust(source)? } else { c(source)? };
    command.arg("-o").arg(program);
    Ok(command)
}

fn build(source: &Path) -> Result<(Vec<u8>, Vec<u8>)> {
    let folder = tempfile::tempdir()?;
    let program = folder.path().join("program");
    let mut command = command(source, &program)?;
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| {
        format!("cannot start the compiler {}", command.get_program().display())
    })?;
    if !output.status.success() {
        return Err(cannot_execute(format!(
            "{} did not compile:\n{}",
            source.display(),
            String::from_utf8_lossy(&output.stderr).trim_end()
        )));
    }
    Ok((fs::read(program).context("the compiler made no program")?, output.stderr))
}
