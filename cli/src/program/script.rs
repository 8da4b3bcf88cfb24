//! Brings along the interpreter that a `#!` line names.

use anyhow::Result;
use boot::Files;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{add_at_own_path, executable, libraries, python};
use crate::failure::{cannot_execute, not_found};

/// Returns the words that go before the script's path.
pub fn install_interpreter(
    files: &mut Files,
    script: &Path,
    bytes: &[u8],
    uid: u32,
) -> Result<Vec<OsString>> {
    let line =
        String::from_utf8_lossy(bytes[2..].split(|byte| *byte == b'\n').next().unwrap_or_default());
    let mut words = line.split_whitespace().peekable();
    if words.next_if(|word| word.ends_with("/env")).is_some() {
        words.next_if_eq(&"-S");
    }
    let name = words.next().ok_or_else(|| {
        cannot_execute(format!("{} names no interpreter after #!", script.display()))
    })?;

    let interpreter = if name.rsplit('/').next() == Some("python3") {
        python::install(files)?
    } else if line.ends_with('\r') {
        return Err(cannot_execute(format!(
            "{} has Windows (CRLF) line ends, which {name} cannot read. Save it with LF",
            script.display()
        )));
    } else {
        let path: PathBuf = which::which(name).map_err(|_| {
            not_found(format!(
                "{} needs {name}, which this machine does not have",
                script.display()
            ))
        })?;
        executable::check(&path, &executable::read(&path)?)?;
        libraries::add(files, &path)?;
        add_at_own_path(files, &path, uid)?
    };
    Ok([interpreter.into()].into_iter().chain(words.map(OsString::from)).collect())
}
