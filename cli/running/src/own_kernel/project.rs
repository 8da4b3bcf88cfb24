//! Builds the kernel in a folder, with cargo or with make.

use abi::Arch;
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use crate::failure::cannot_execute;
use crate::{cpu, data_file, program::compile};

/// What a Makefile has to make.
pub const MADE: &str = "kernel.elf";

/// Returns the kernel's file. The compiler's progress and its messages go to stderr.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let name = folder.display();
    let built = if folder.join("Cargo.toml").exists() {
        with_cargo(folder)?
    } else if ["Makefile", "makefile", "GNUmakefile"].iter().any(|name| folder.join(name).exists())
    {
        let status = make(folder)?.stdin(Stdio::null()).stdout(io::stderr()).status();
        let status = status.context("cannot start make")?;
        status.success().then(|| vec![folder.join(MADE)])
    } else {
        return Err(cannot_execute(format!(
            "cannot boot {name}: it has no Cargo.toml and no Makefile"
        )));
    };
    let hint = if folder.join("kernel/Cargo.toml").exists() {
        ". If the kernel is the crate in kernel/, give that folder"
    } else {
        ""
    };
    match built.as_deref() {
        None => Err(cannot_execute(format!("the kernel in {name} did not build{hint}"))),
        Some([kernel]) if kernel.exists() => Ok(kernel.clone()),
        Some([] | [_]) => Err(cannot_execute(format!(
            "the build in {name} made neither {MADE} nor a cargo executable. Give the kernel's file"
        ))),
        Some(several) => {
            let names: Vec<String> =
                several.iter().map(|path| path.display().to_string()).collect();
            Err(cannot_execute(format!(
                "the build made {}. Give the kernel's file",
                names.join(" and ")
            )))
        }
    }
}

pub fn find_make() -> Result<PathBuf> {
    let fix = boot::qemu::install_command(["make"; 4]);
    which::which("make")
        .ok()
        .with_context(|| format!("make is not installed. To install it: {fix}"))
}

/// On a host that is not x86-64 Linux, it is told which compiler to use.
pub fn make(folder: &Path) -> Result<Command> {
    let mut make = Command::new(find_make()?);
    make.args(["--silent", "--jobs=4", "-C"]).arg(folder);
    if !cpu::named(Arch::X86_64).is_host() {
        make.arg(format!("CC={}", compile::find_compiler(Arch::X86_64, false)?.join(" ")));
    }
    Ok(make)
}

/// The executables that it built, or None if it failed.
fn with_cargo(folder: &Path) -> Result<Option<Vec<PathBuf>>> {
    let (mut cargo, target) = (Command::new("cargo"), cpu::named(Arch::X86_64).tools.kernel_target);
    cargo.args(["build", "--message-format=json-render-diagnostics"]).current_dir(folder);
    if !names_its_target(&folder.canonicalize()?) {
        compile::check_rust_target(target)?;
        cargo.args(["--target", target]);
    }
    // These would take the place of the crate's own flags, and of its own version of Rust.
    cargo
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTUP_TOOLCHAIN");
    // After the first build, only warnings and errors are news.
    if env::var_os("CARGO_TARGET_DIR").is_none() && folder.join("target").exists() {
        cargo.arg("--quiet");
    }
    let output = cargo.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.context("cargo is not installed. To install it, see https://rustup.rs")?;

    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let executable = |message: Value| message["executable"].as_str().map(PathBuf::from);
    Ok(output
        .status
        .success()
        .then(|| messages.map_while(Result::ok).filter_map(executable).collect()))
}

fn names_its_target(folder: &Path) -> bool {
    let files = folder
        .ancestors()
        .flat_map(|it| ["config.toml", "config"].map(|name| it.join(".cargo").join(name)));
    let mut settings =
        files.filter_map(|path| data_file::read(&path).ok()?.parse::<toml::Table>().ok());
    settings.any(|table| table.get("build").is_some_and(|build| build.get("target").is_some()))
}
