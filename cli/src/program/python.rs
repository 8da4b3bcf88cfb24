//! Brings along the host's Python: the interpreter, its standard library, and what that links to.

use anyhow::{Context, Result, ensure};
use boot::Files;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{add_at_own_path, libraries};
use crate::x86_64::HOST_IS_X86_LINUX;

/// Asked of Python itself, since `python3` may be a wrapper or a virtual environment.
const WHERE_ARE_YOU: &str = "import os, sys; print(os.path.realpath(getattr(sys, '_base_executable', sys.executable))); print(os.path.dirname(os.__file__))";
/// Large, and not part of what a script can count on.
const LEFT_OUT: [&str; 6] =
    ["site-packages", "dist-packages", "test", "idlelib", "ensurepip", "turtledemo"];

/// Returns the interpreter's path.
pub fn install(files: &mut Files) -> Result<PathBuf> {
    ensure!(
        HOST_IS_X86_LINUX,
        "a .py file runs on the host's own python3, so it needs an x86-64 Linux host"
    );
    let output = Command::new("python3")
        .args(["-I", "-S", "-c", WHERE_ARE_YOU])
        .stdin(Stdio::null())
        .output();
    let output = output.with_context(|| {
        format!(
            "cannot start python3. To install it: {}",
            boot::qemu::install_command(["python3", "python3", "python", "python"])
        )
    })?;
    let text = String::from_utf8(output.stdout)?;
    let (interpreter, library) = text
        .trim_end()
        .split_once('\n')
        .with_context(|| format!("python3 failed: {}", String::from_utf8_lossy(&output.stderr)))?;

    libraries::add(files, Path::new(interpreter))?;
    add_modules(files, Path::new(library))?;
    add_at_own_path(files, Path::new(interpreter), 0)
}

fn add_modules(files: &mut Files, folder: &Path) -> Result<()> {
    files.add_directory(folder, 0o755, 0)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if LEFT_OUT.contains(&name.as_str())
            || name.starts_with("config-")
            || name.contains(".opt-")
        {
            continue;
        }
        if entry.file_type()?.is_dir() {
            add_modules(files, &path)?;
        } else if path.is_file() {
            files.add_from_host(&path, &path, 0)?;
            if name.ends_with(".so") {
                libraries::add_libraries_if_any(files, &path);
            }
        }
    }
    Ok(())
}
