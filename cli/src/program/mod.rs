//! From what the user typed to a program in the guest's files.

pub mod compile;
mod executable;
mod libraries;
mod python;
mod script;

pub use libraries::add_libraries_if_any;

use anyhow::Result;
use boot::Files;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};
use std::path::{self, Path, PathBuf};

use crate::embedded;
use crate::failure::{cannot_execute, not_found};

pub const PROGRAMS_FOLDER: &str = "/usr/local/bin";

/// Returns the words that start it. A bare name is a file here, or else a lesson, or else on PATH.
pub fn install(files: &mut Files, name: &OsStr, uid: u32) -> Result<Vec<OsString>> {
    let mut path = PathBuf::from(name);
    if !name.as_bytes().contains(&b'/') && !path.is_file() {
        if let Some(lesson) = name.to_str().filter(|name| embedded::program(name).is_some()) {
            return install_lesson(files, lesson);
        }
        path = which::which(name).unwrap_or(path);
    }
    check_is_file(&path)?;

    let compiled = match path.extension().and_then(OsStr::to_str) {
        Some("c" | "rs") => compile::for_a_person(&path)?,
        Some("py") => {
            return Ok(vec![
                python::install(files)?.into(),
                add_at_own_path(files, &path, uid)?.into(),
            ]);
        }
        _ => return install_executable(files, &path, uid),
    };
    executable::check(&path, &compiled)?;
    install_bytes(files, path.file_stem().unwrap_or(name), compiled)
}

pub fn install_lesson(files: &mut Files, name: &str) -> Result<Vec<OsString>> {
    let bytes = embedded::program(name)
        .ok_or_else(|| not_found(format!("there is no lesson called {name}")))?;
    install_bytes(files, name.as_ref(), bytes)
}

pub fn install_bytes(
    files: &mut Files,
    name: &OsStr,
    bytes: impl Into<std::borrow::Cow<'static, [u8]>>,
) -> Result<Vec<OsString>> {
    let guest = Path::new(PROGRAMS_FOLDER).join(name);
    files.add_bytes(&guest, bytes, 0o755)?;
    Ok(vec![guest.into()])
}

fn check_is_file(path: &Path) -> Result<()> {
    let name = path.display();
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(()),
        Ok(metadata) if metadata.is_dir() => {
            Err(cannot_execute(format!("{name} is a folder, not a program")))
        }
        Ok(_) => Err(cannot_execute(format!("{name} is not a regular file"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(not_found(format!(
            "{name}: no such file, lesson or command. `ringside tour --list` names the lessons"
        ))),
        Err(error) => Err(cannot_execute(format!("{name}: {error}"))),
    }
}

fn install_executable(files: &mut Files, path: &Path, uid: u32) -> Result<Vec<OsString>> {
    let bytes = executable::read(path)?;
    let is_script = bytes.starts_with(b"#!");
    if !is_script {
        executable::check(path, &bytes)?;
    }
    if fs::metadata(path)?.permissions().mode() & 0o111 == 0 {
        return Err(cannot_execute(format!(
            "{0} is not marked executable. To mark it: chmod +x {0}",
            path.display()
        )));
    }

    let mut words =
        if is_script { script::install_interpreter(files, path, &bytes, uid)? } else { Vec::new() };
    if !is_script {
        libraries::add(files, path)?;
    }
    words.push(add_at_own_path(files, path, uid)?.into());
    Ok(words)
}

/// Some programs go by the name they were called by, and some find files next to their real one.
/// So the guest has it under both, just where the host does.
fn add_at_own_path(files: &mut Files, path: &Path, uid: u32) -> Result<PathBuf> {
    let (real, mut called) = (fs::canonicalize(path)?, path::absolute(path)?);
    if let (Some(folder), Some(name)) = (called.parent(), called.file_name())
        && called.components().any(|part| part == path::Component::ParentDir)
    {
        called = fs::canonicalize(folder)?.join(name);
    }
    if Files::is_reserved(&real) || Files::is_reserved(&called) {
        called = Path::new(PROGRAMS_FOLDER).join(called.file_name().unwrap_or_default());
        files.add_from_host(&real, &called, uid)?;
        return Ok(called);
    }

    // The folders are root's and only the file is the user's, so that any --uid can run it.
    files.add_directory(real.parent().unwrap_or(Path::new("/")), 0o755, 0)?;
    files.add_from_host(&real, &real, uid)?;
    if called != real {
        files.add_symlink(&called, &real)?;
    }
    Ok(called)
}
