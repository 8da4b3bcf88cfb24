//! Programs that another program runs: by a `#!` line, or by their extension.

use anyhow::Result;
use boot::Files;
use serde_json::Value;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::{bring, extension, find_command, install_executable};
use crate::failure::{cannot_execute, not_found};

const INTERPRETERS: [(&str, &str); 8] = [
    ("py", "python3"),
    ("dll", "dotnet"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("pl", "perl"),
    ("java", "java"),
    ("jar", "java -jar"),
];

/// The words of the command that runs it. None if it is not such a program.
pub fn interpreter_of(script: &Path, start: &[u8]) -> Result<Option<Vec<String>>> {
    let known = INTERPRETERS.iter().find(|(end, _)| extension(script) == *end);
    let by_extension = known.map(|(_, words)| words.split(' ').map(String::from).collect());
    let Some(line) = start.strip_prefix(b"#!").filter(|_| extension(script) != "py") else {
        return Ok(by_extension);
    };

    let line =
        String::from_utf8_lossy(line.split(|byte| *byte == b'\n').next().unwrap_or_default());
    let mut words = line.split_whitespace().peekable();
    if words.next_if(|word| word.ends_with("/env")).is_some() {
        words.next_if_eq(&"-S");
    }
    match words.peek() {
        None => Err(cannot_execute(format!("{} names no interpreter after #!", script.display()))),
        Some(name) if line.ends_with('\r') && !name.ends_with("python3") => {
            Err(cannot_execute(format!(
                "{} has Windows (CRLF) line ends, which {name} cannot read. Save it with LF",
                script.display()
            )))
        }
        Some(_) => Ok(Some(words.map(String::from).collect())),
    }
}

/// Returns the words that start it.
pub fn install(
    files: &mut Files,
    script: &Path,
    words: &[String],
    uid: u32,
) -> Result<Vec<OsString>> {
    let name = Path::new(&words[0]);
    let found = find_command(files, name)?.ok_or_else(|| {
        let place = super::where_software_is(files);
        not_found(format!(
            "{} needs {}, which {place} does not have",
            script.display(),
            name.display()
        ))
    })?;
    let interpreter = install_executable(files, found, uid)?;
    if extension(script) == "dll" {
        companions(script)?.iter().try_for_each(|file| bring(files, file, uid).map(drop))?;
    }
    let script = bring(files, script, uid)?;
    Ok([interpreter.into()]
        .into_iter()
        .chain(words[1..].iter().map(OsString::from))
        .chain([script.into()])
        .collect())
}

/// What `dotnet build` put beside a program: two files about it, and those that the second lists.
fn companions(program: &Path) -> Result<Vec<PathBuf>> {
    let [settings, needs, symbols] =
        ["runtimeconfig.json", "deps.json", "pdb"].map(|end| program.with_extension(end));
    if !settings.is_file() {
        let (program, settings) = (program.display(), settings.display());
        return Err(cannot_execute(format!(
            "{program} is not a .NET program: there is no {settings}"
        )));
    }
    let list: Value =
        serde_json::from_slice(&fs::read(&needs).unwrap_or_default()).unwrap_or_default();
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let mut files = vec![settings, needs, symbols];
    for package in
        members(&list["targets"]).values().flat_map(|target| members(target).into_values())
    {
        let flat = members(&package["runtime"])
            .into_iter()
            .filter_map(|(path, _)| Some(PathBuf::from(Path::new(&path).file_name()?)));
        let nested =
            members(&package["runtimeTargets"]).into_iter().map(|(path, _)| PathBuf::from(path));
        let inside = flat
            .chain(nested)
            .filter(|path| path.is_relative() && !path.iter().any(|part| part == ".."));
        files.extend(inside.map(|path| program.with_file_name("").join(path)));
    }
    files.retain(|file| file.is_file());
    Ok(files)
}
