//! `--save`: receives files from the guest, which is not trusted. They are gathered in a new folder
//! and moved into place only when all have come, so a failure leaves the old ones whole.

use abi::channel::{SavedKind, ToHost};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, symlink};
use std::path::{self, Component, Path, PathBuf};
use std::{collections::HashSet, env};
use tempfile::TempDir;

#[derive(Clone, Debug)]
pub struct Save {
    pub guest: PathBuf,
    pub host: PathBuf,
}

pub(crate) struct Saver {
    saves: Vec<Save>,
    current: Option<(Save, Result<Incoming>)>,
    failures: Vec<String>,
}

struct Incoming {
    staging: TempDir,
    /// The directories made so far. Nothing else may be a parent: it could be a symlink.
    directories: HashSet<PathBuf>,
    file: Option<File>,
}

impl Saver {
    /// Fails now, and not after the program has done its work, if there is nowhere to save to.
    pub fn new(saves: &[Save]) -> Result<Saver> {
        for save in saves {
            Incoming::new(&save.host)
                .with_context(|| format!("cannot save to {}", save.host.display()))?;
        }
        Ok(Saver { saves: saves.to_vec(), current: None, failures: Vec::new() })
    }

    pub fn receive(&mut self, message: ToHost, payload: &[u8]) -> Result<()> {
        match (message, self.current.take()) {
            (ToHost::SaveBegin(index), None) => {
                let save = self
                    .saves
                    .get(index as usize)
                    .context("the kernel sent a file that nobody asked for")?;
                self.current = Some((save.clone(), Incoming::new(&save.host)));
            }
            (ToHost::SaveEnd(sent), Some((save, incoming))) => {
                let sent = sent.map_err(|errno| anyhow!("in the guest: {}", errno.describe().1));
                if let Err(error) =
                    sent.and(incoming).and_then(|incoming| incoming.move_into_place(&save))
                {
                    self.failures.push(format!(
                        "cannot save {} to {}: {error:#}",
                        save.guest.display(),
                        save.host.display()
                    ));
                }
            }
            (message, Some((save, incoming))) => {
                let incoming = incoming
                    .and_then(|mut incoming| incoming.add(message, payload).map(|()| incoming));
                self.current = Some((save, incoming));
            }
            (_, None) => bail!("the kernel sent a message out of turn"),
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        Ok(())
    }
}

/// Such as /dev/null, which must be written to and never replaced.
fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// A symlink that the user named is followed.
fn real_path(host: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(host).or_else(|_| path::absolute(host))
}

impl Incoming {
    /// On the same file system as the destination, so that moving in is a rename.
    fn new(host: &Path) -> Result<Incoming> {
        let real = real_path(host)?;
        let near = match real.parent() {
            _ if is_special(host) => env::temp_dir(),
            Some(parent) if !real.is_dir() => parent.into(),
            _ => real,
        };
        ensure!(near.is_dir(), "there is no folder {}", near.display());
        Ok(Incoming {
            staging: TempDir::with_prefix_in(".ringside-", near)?,
            directories: HashSet::new(),
            file: None,
        })
    }

    fn top(&self) -> PathBuf {
        self.staging.path().join("top")
    }

    fn add(&mut self, message: ToHost, payload: &[u8]) -> Result<()> {
        match message {
            ToHost::SaveEntry { path, kind, permissions } => {
                self.create(Path::new(OsStr::from_bytes(&path)), kind, permissions & 0o777)
            }
            ToHost::SaveData(offset) => Ok(self
                .file
                .as_ref()
                .context("data came before its file")?
                .write_all_at(payload, offset)?),
            _ => bail!("the kernel sent a message out of turn"),
        }
    }

    fn create(&mut self, relative: &Path, kind: SavedKind, permissions: u32) -> Result<()> {
        let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
        let is_placed = match relative.parent() {
            Some(parent) => self.directories.contains(parent),
            None => !matches!(kind, SavedKind::Symlink(_)),
        };
        ensure!(is_plain && is_placed, "the kernel sent the bad path {relative:?}");
        let path: PathBuf = self.top().components().chain(relative.components()).collect();

        self.file = None;
        match kind {
            SavedKind::Directory => {
                fs::DirBuilder::new().mode(permissions | 0o700).create(path)?;
                self.directories.insert(relative.into());
            }
            SavedKind::Symlink(target) => symlink(OsStr::from_bytes(&target), path)?,
            SavedKind::File { size } => {
                self.file
                    .insert(
                        File::options()
                            .write(true)
                            .create_new(true)
                            .mode(permissions | 0o600)
                            .open(path)?,
                    )
                    .set_len(size)?;
            }
        }
        Ok(())
    }

    fn move_into_place(self, save: &Save) -> Result<()> {
        if is_special(&save.host) {
            io::copy(
                &mut File::open(self.top())?,
                &mut File::options().write(true).open(&save.host)?,
            )?;
            return Ok(());
        }
        let mut destination = real_path(&save.host)?;
        if destination.is_dir() && !self.top().is_dir() {
            destination.push(save.guest.file_name().context("the file has no name")?);
        }
        let mut moves = Vec::new();
        plan_moves(self.top(), destination, &mut moves)?;
        Ok(moves.iter().try_for_each(|(from, to)| fs::rename(from, to))?)
    }
}

/// A folder is merged into one that exists, and nothing there is deleted. No symlink is followed.
fn plan_moves(from: PathBuf, to: PathBuf, moves: &mut Vec<(PathBuf, PathBuf)>) -> Result<()> {
    let is_directory = fs::symlink_metadata(&from)?.is_dir();
    match fs::symlink_metadata(&to) {
        Ok(old) if old.is_dir() != is_directory => {
            bail!("{} would replace a file with a folder, or a folder with a file", to.display())
        }
        Ok(_) if is_directory => {
            for entry in fs::read_dir(from)? {
                let entry = entry?;
                plan_moves(entry.path(), to.join(entry.file_name()), moves)?;
            }
        }
        _ => moves.push((from, to)),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, sample::select};

    fn entry() -> impl Strategy<Value = (Vec<&'static str>, u8, &'static str)> {
        (
            vec(select(vec!["a", "b", "..", ".", "", "secret", "outside"]), 0..4),
            0..3u8,
            select(vec!["..", "../..", "../../../outside", "OUTSIDE"]),
        )
    }

    proptest! {
        #[test]
        fn whatever_the_guest_sends_only_the_destination_changes(runs in vec(vec(entry(), 0..8), 1..3)) {
            let folder = tempfile::tempdir().unwrap();
            let (outside, place) = (folder.path().join("outside"), folder.path().join("place"));
            fs::create_dir(&outside).unwrap();
            fs::write(outside.join("secret"), "kept").unwrap();
            for entries in runs {
                let mut saver = Saver::new(&[Save { guest: "x".into(), host: place.clone() }]).unwrap();
                saver.receive(ToHost::SaveBegin(0), &[]).unwrap();
                for (names, kind, target) in [(vec![], 0, "")].into_iter().chain(entries) {
                    let target = target.replace("OUTSIDE", outside.to_str().unwrap()).into_bytes();
                    let kind = [SavedKind::Directory, SavedKind::File { size: 3 }, SavedKind::Symlink(target)].into_iter().nth(kind as usize).unwrap();
                    let is_file = matches!(kind, SavedKind::File { .. });
                    saver.receive(ToHost::SaveEntry { path: names.join("/").into_bytes(), kind, permissions: 0o7777 }, &[]).unwrap();
                    if is_file {
                        saver.receive(ToHost::SaveData(0), b"bad").unwrap();
                    }
                }
                saver.receive(ToHost::SaveEnd(Ok(())), &[]).unwrap();
            }
            prop_assert_eq!(fs::read_to_string(outside.join("secret")).unwrap(), "kept");
            prop_assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
            prop_assert_eq!(fs::read_dir(&folder).unwrap().count(), 1 + place.exists() as usize);
        }
    }
}
