//! The files that a guest starts with, and those that are saved from it: `--root`, `--file`, `--mount` and `--save`.

use abi::disk::Mount;
use anyhow::{Context, Result, ensure};
use boot::{Files, Image, Job, Root, Save};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::options::{ORDINARY_USER, RunOptions};
use crate::{program::libraries, target::Target};

pub const HOME: &str = "/home/ringside";
pub const HOSTS: &[u8] = b"127.0.0.1 localhost ringside\n";
const MOUNT_POINT: &str = "/mnt";

/// The system's software, and the few files that every guest has.
pub fn basic(options: &RunOptions, target: &Target) -> Result<Files> {
    let mut files = Files::over(match options.root.as_deref() {
        None if target.cpu().is_host() => Root::of_host(),
        Some(folder) if folder.as_os_str() != "none" => Root::of_folder(folder)
            .with_context(|| format!("cannot use {} as --root", folder.display()))?,
        _ => Root::none(),
    });
    files.arch = target.arch();
    files.add_bytes(Path::new("/etc/hosts"), HOSTS, 0o644)?;
    files.add_directory(Path::new("/tmp"), 0o1777, 0)?;
    files.add_directory(Path::new("/home"), 0o755, 0)?;
    files.add_directory(Path::new(HOME), 0o755, options.uid)?;
    let student = if options.uid == 0 { ORDINARY_USER } else { options.uid };
    let users =
        format!("root:x:0:0::{HOME}:/bin/sh\nstudent:x:{student}:{student}::{HOME}:/bin/sh\n");
    files.add_bytes(Path::new("/etc/passwd"), users.into_bytes(), 0o644)?;
    files.add_bytes(
        Path::new("/etc/group"),
        format!("root:x:0:\nstudent:x:{student}:\n").into_bytes(),
        0o644,
    )?;
    target.own.iter().try_for_each(|own| own.install_commands(&mut files))?;
    Ok(files)
}

pub fn add_file(options: &RunOptions, files: &mut Files, text: &OsStr) -> Result<()> {
    let (host, guest) = place_file(files, text)?;
    files.add_from_host(host, &guest, options.uid)?;
    // It may be a program, or anything else.
    _ = libraries::show(files, host);
    Ok(())
}

/// A script is at its own path, and `--file` puts things in the home folder. So what lies beside the
/// script on the host gets a link there, and Python is told of the home folder too.
pub fn offer_modules(options: &RunOptions, job: &mut Job, script_folder: &Path) -> Result<()> {
    for text in &options.files {
        let (host, guest) = place_file(&job.files, text)?;
        let real = fs::canonicalize(host)?;
        if let Some(word) = job
            .launch
            .arguments
            .iter_mut()
            .find(|word| as_path(word).starts_with(&real) && script_folder.starts_with(&real))
        {
            // The script is in a folder that was brought, so it is run from there.
            *word = guest.join(as_path(word).strip_prefix(&real)?).into_os_string().into_vec();
        } else if !job.files.contains(&real) && !Files::is_reserved(&real) {
            job.files.add_symlink(&real, &guest)?;
        }
    }
    if !job.launch.environment.iter().any(|setting| setting.starts_with(b"PYTHONPATH=")) {
        job.launch.environment.push(format!("PYTHONPATH={HOME}").into_bytes());
    }
    Ok(())
}

pub fn mount(options: &RunOptions, files: &mut Files) -> Result<Option<(Image, Mount)>> {
    let Some(text) = &options.mount else { return Ok(None) };
    let (path, folder) = split_file(text);
    let folder = if path == Path::new(text) { Path::new(MOUNT_POINT) } else { folder };
    ensure!(
        !path.as_os_str().is_empty() && !folder.as_os_str().is_empty(),
        "--mount takes FILE or FILE:FOLDER, not {text:?}"
    );
    let real = |path: &Path| fs::canonicalize(path).ok();
    let mut others = options
        .disk
        .iter()
        .cloned()
        .chain(options.saves.iter().filter_map(|text| Some(parse_save(text).ok()?.host)));
    ensure!(
        !others.any(|other| real(path).is_some() && real(&other) == real(path)),
        "{} is mounted, so --disk and --save can't write to it too",
        path.display()
    );
    let folder = files.add_mount_point(&Path::new(HOME).join(folder))?.into_os_string().into_vec();
    Ok(Some((Image::new(path), Mount { folder, ..Mount::default() })))
}

/// The two paths of a `--file`. A name with a colon in it is taken whole if there is such a file.
pub fn split_file(text: &OsStr) -> (&Path, &Path) {
    let colon = text
        .as_bytes()
        .iter()
        .rposition(|byte| *byte == b':')
        .filter(|_| !Path::new(text).exists());
    colon.map_or((Path::new(text), Path::new(text)), |colon| split_at(text, colon))
}

fn place_file<'a>(files: &Files, text: &'a OsStr) -> Result<(&'a Path, PathBuf)> {
    let (host, guest) = split_file(text);
    ensure!(
        !host.as_os_str().is_empty() && !guest.as_os_str().is_empty(),
        "--file takes HOST or HOST:GUEST, not {text:?}"
    );
    let ends_in_slash = guest.as_os_str().as_bytes().ends_with(b"/");
    let mut guest = Path::new(HOME).join(guest);
    if host.is_file() && (ends_in_slash || files.is_directory(&guest)) {
        guest.extend(host.file_name());
    }
    Ok((host, guest))
}

fn as_path(word: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(word))
}

fn split_at(text: &OsStr, colon: usize) -> (&Path, &Path) {
    (as_path(&text.as_bytes()[..colon]), as_path(&text.as_bytes()[colon + 1..]))
}

pub fn parse_save(text: &OsStr) -> Result<Save> {
    let colon = text
        .as_bytes()
        .iter()
        .position(|byte| *byte == b':')
        .filter(|at| (1..text.len() - 1).contains(at));
    let (guest, host) =
        split_at(text, colon.with_context(|| format!("--save takes GUEST:HOST, not {text:?}"))?);
    Ok(Save { guest: guest.into(), host: host.into() })
}
