//! From what the user typed to the words that start a program in the guest.

pub mod compile;
mod executable;
pub mod libraries;
mod script;

use abi::Arch;
use anyhow::{Context, Result, ensure};
use boot::{Files, Root};
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::{fs, process::Command};

use crate::failure::{cannot_execute, not_found};
use crate::{cpu, embedded, target::Target};

pub use executable::check_file as check_executable;

pub const PROGRAMS_FOLDER: &str = "/usr/local/bin";
pub const USUAL_PATH: [&str; 3] = [PROGRAMS_FOLDER, "/usr/bin", "/bin"];

/// An executable, and where it is.
enum Found {
    OnHost(PathBuf),
    InRoot(PathBuf),
}

pub struct Installed {
    /// With the arguments.
    pub words: Vec<OsString>,
    /// If it is a script: the folder that it is in, on the host and in the guest alike.
    pub script_folder: Option<PathBuf>,
}

/// A bare name is a file here, or else a lesson, or else a command. `is_data` says which words name a file
/// that was brought in, and so is an argument even if it is source.
pub fn install(
    files: &mut Files,
    target: &Target,
    command: &[OsString],
    uid: u32,
    is_data: impl Fn(&Path) -> bool,
) -> Result<Installed> {
    let (name, mut script_folder) = (Path::new(&command[0]), None);
    let is_bare = !command[0].as_bytes().contains(&b'/') && !name.is_file();
    let is_more_source = |word: &&OsString| {
        let path = Path::new(word);
        compile::is_c_or_cpp(name) && compile::is_c_or_cpp(path) && path.is_file() && !is_data(path)
    };
    let sources = 1 + command[1..].iter().take_while(is_more_source).count();

    let mut words = if let Some(lesson) =
        name.to_str().filter(|name| is_bare && target.program(name).is_some())
    {
        install_lesson(files, target, lesson)?
    } else if let Some(Found::InRoot(path)) =
        find_command(files, name)?.filter(|_| is_bare || name.is_absolute())
    {
        vec![check_in_root(files, path)?.into()]
    } else {
        let path = if is_bare { on_hosts_path(name)?.unwrap_or(name.into()) } else { name.into() };
        check_is_file(&path)?;
        // `dotnet build` makes a launcher beside each program, which could not find .NET here.
        let dll = PathBuf::from([path.as_os_str(), ".dll".as_ref()].join("".as_ref()));
        let path = if dll.with_extension("runtimeconfig.json").is_file() { dll } else { path };
        let start = executable::start_of(&path)?;
        if compile::is_c_or_cpp(&path) || extension(&path) == "rs" {
            let sources: Vec<&Path> = command[..sources].iter().map(Path::new).collect();
            let next = command.get(sources.len()).map(Path::new);
            let compiled =
                compile::for_a_person(files.arch, &sources).map_err(|error| match next {
                    Some(next) if compile::is_c_or_cpp(next) && !next.exists() => {
                        cannot_execute(format!("there is no {}, and {error}", next.display()))
                    }
                    _ => error,
                })?;
            executable::check(files.arch, &path, &compiled)?;
            install_bytes(files, path.file_stem().unwrap_or_default(), compiled)?
        } else if let Some(interpreter) = script::interpreter_of(&path, &start)? {
            if start.starts_with(b"#!") && extension(&path) != "py" {
                check_is_marked(&path)?;
            }
            files.root.show_installation_of(&path::absolute(&path)?);
            script_folder = fs::canonicalize(&path)?.parent().map(Path::to_owned);
            script::install(files, &path, &interpreter, uid)?
        } else {
            vec![install_executable(files, Found::OnHost(path), uid)?.into()]
        }
    };
    words.extend_from_slice(&command[sources..]);
    Ok(Installed { words, script_folder })
}

/// The machine that a program is for, or that its interpreter is. `tree` is the one that `--root` named.
pub fn machine_of(name: &Path, tree: Option<&Root>) -> Option<Arch> {
    let locate = |name: &Path| match tree.and_then(|tree| tree.find(&in_root(tree, name)?)) {
        Some(in_tree) if name.is_absolute() || !name.is_file() => Some(in_tree),
        _ if name.is_file() => Some(name.to_owned()),
        _ if embedded::program_names().any(|lesson| name == Path::new(lesson)) => None,
        _ => on_hosts_path(name).ok()?,
    };
    let path = locate(name)?;
    let start = executable::start_of(&path).ok()?;
    executable::machine(&start).or_else(|| {
        let interpreter = locate(Path::new(&script::interpreter_of(&path, &start).ok()??[0]))?;
        executable::machine(&executable::start_of(&interpreter).ok()?)
    })
}

pub fn install_lesson(files: &mut Files, target: &Target, name: &str) -> Result<Vec<OsString>> {
    let bytes = target
        .program(name)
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

fn where_software_is(files: &Files) -> String {
    let cpu = cpu::named(files.arch);
    if files.root.is_none() && !cpu.is_host() {
        return format!("an {} guest with no --root", cpu.name);
    }
    if files.root.is_host() { "this machine" } else { "the guest's --root" }.into()
}

/// In small letters.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// With another root than the host's, it has to be there.
fn find_command(files: &Files, name: &Path) -> Result<Option<Found>> {
    if files.root.is_host() {
        return Ok(on_hosts_path(name)?.map(Found::OnHost));
    }
    Ok(in_root(&files.root, name).map(Found::InRoot))
}

fn in_root(root: &Root, name: &Path) -> Option<PathBuf> {
    let mut places = USUAL_PATH.iter().map(|folder| Path::new(folder).join(name));
    places.find(|path| root.find(path).is_some_and(|host| host.is_file()))
}

/// pyenv and its like put a stand-in on PATH, so they are asked which program it stands for.
fn on_hosts_path(name: &Path) -> Result<Option<PathBuf>> {
    let Ok(found) = which::which(name) else { return Ok(None) };
    let Some(home) =
        found.parent().filter(|folder| folder.ends_with("shims")).and_then(Path::parent)
    else {
        return Ok(Some(found));
    };
    let manager = home.file_name().unwrap_or_default().to_string_lossy().replace('.', "");
    let manager = which::which(home.join("bin").join(&manager)).unwrap_or(manager.into());
    let answer = Command::new(&manager).arg("which").args(found.file_name()).output();
    let answer = answer
        .with_context(|| format!("cannot ask {} about {}", manager.display(), found.display()))?;
    ensure!(
        answer.status.success(),
        not_found(String::from_utf8_lossy(&answer.stderr).trim_end().into())
    );
    Ok(Some(OsString::from_vec(answer.stdout.trim_ascii_end().to_vec()).into()))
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

fn check_is_marked(path: &Path) -> Result<()> {
    let advice = || {
        cannot_execute(format!(
            "{0} is not marked executable. To mark it: chmod +x {0}",
            path.display()
        ))
    };
    ensure!(fs::metadata(path)?.permissions().mode() & 0o111 != 0, advice());
    Ok(())
}

fn check_in_root(files: &Files, path: PathBuf) -> Result<PathBuf> {
    files
        .root
        .find(&path)
        .map_or(Ok(()), |host| executable::check_file(files.arch, &host))
        .map(|()| path)
}

/// Returns its path in the guest.
fn install_executable(files: &mut Files, found: Found, uid: u32) -> Result<PathBuf> {
    let path = match found {
        Found::InRoot(path) => return check_in_root(files, path),
        Found::OnHost(path) => path,
    };
    executable::check_file(files.arch, &path)?;
    check_is_marked(&path)?;
    files.root.show_installation_of(&path::absolute(&path)?);
    if !files.root.is_host() || files.root.find(&path::absolute(&path)?).is_none() {
        libraries::show(files, &path)?;
    }
    bring(files, &path, uid)
}

/// Copies a file in, unless the guest can see it already. Some programs go by the name they were called
/// by, and some find files next to their real one. So the guest has it under both, just where the host does.
fn bring(files: &mut Files, path: &Path, uid: u32) -> Result<PathBuf> {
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
    if files.root.find(&real).as_ref() != Some(&real) {
        // A program may write beside itself, if the folder is there only for its sake.
        if let Some(folder) = real.parent().filter(|folder| !files.contains(folder)) {
            files.add_directory(folder, 0o755, uid)?;
        }
        files.add_from_host(&real, &real, uid)?;
    }
    if files.root.resolve(&called, true).as_ref() != Some(&real) && called != real {
        files.add_symlink(&called, &real)?;
    }
    Ok(called)
}
