//! `--save`: receives files from the guest, which is not trusted. They are gathered in a new folder, and
//! merge.rs puts them in place only when all have come, so a failure leaves the old ones whole.

mod mark;
mod merge;
mod modes;

use abi::channel::{Saved, SavedKind, ToHost};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::{HashMap, HashSet, VecDeque};
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{self, Component, Path, PathBuf};

use crate::files::{Origin, normalize};
use crate::{Job, TempFolder};

#[derive(Clone, Debug)]
pub struct Save {
    pub guest: PathBuf,
    pub host: PathBuf,
}

pub(crate) struct Saver {
    /// Those that have not come whole yet, in order.
    waiting: VecDeque<Target>,
    incoming: Option<Result<Incoming>>,
    failures: Vec<String>,
    pub notes: Vec<String>,
}

/// One `--save`, and how things stood on the host when the run began.
struct Target {
    save: Save,
    /// A symlink that the user named is followed.
    real: PathBuf,
    /// By the destination's own clock, as seconds and nanoseconds.
    began: (i64, i64),
    /// What `--file` brought in from there, by path on the host.
    brought: HashMap<PathBuf, Brought>,
}

struct Brought {
    /// Of the file's first name in the archive.
    index: u32,
    origin: Origin,
    /// It was put just where this save would take it from.
    is_round_trip: bool,
}

#[derive(Default)]
struct Incoming {
    /// Made only when there is something to put in it.
    staging: Option<TempFolder>,
    entries: Vec<Saved>,
    /// The directories so far. Nothing else may be a parent: it could be a symlink.
    directories: HashSet<PathBuf>,
    /// The files that have come, by inode, and where each one's data is, if it was needed.
    files: HashMap<u64, Option<PathBuf>>,
    open: Option<File>,
}

impl Saver {
    /// Fails now, and not after the program has done its work, if there is nowhere to save to.
    pub fn new(job: &Job) -> Result<Saver> {
        let target = |save: &Save| {
            Target::new(save, job)
                .with_context(|| format!("cannot save to {}", save.host.display()))
        };
        let waiting = job.saves.iter().map(target).collect::<Result<_>>()?;
        Ok(Saver { waiting, incoming: None, failures: Vec::new(), notes: Vec::new() })
    }

    pub fn receive(&mut self, message: ToHost, payload: &[u8]) -> Result<()> {
        let target =
            self.waiting.front().context("the kernel sent a file that nobody asked for")?;
        match (message, self.incoming.take()) {
            (ToHost::SaveBegin, None) => self.incoming = Some(Ok(Incoming::default())),
            (ToHost::SaveEnd(sent), Some(incoming)) => {
                let sent = sent.map_err(|errno| anyhow!("in the guest: {}", errno.describe().1));
                let merged =
                    incoming.and_then(|incoming| merge::merge(target, incoming, &mut self.notes));
                if let Err(error) = merged.and(sent) {
                    self.failures.push(format!("cannot save {}: {error:#}", target.name()));
                }
                self.waiting.pop_front();
            }
            (message, Some(incoming)) => {
                let add = |mut incoming: Incoming| {
                    incoming.add(target, message, payload).map(|()| incoming)
                };
                self.incoming = Some(incoming.and_then(add));
            }
            (_, None) => bail!("the kernel sent a message out of turn"),
        }
        Ok(())
    }

    pub fn unsaved(&self) -> Vec<String> {
        self.waiting.iter().map(Target::name).collect()
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        Ok(())
    }
}

impl Target {
    fn new(save: &Save, job: &Job) -> Result<Target> {
        let real = match (fs::canonicalize(&save.host), save.host.file_name()) {
            (Ok(real), _) => real,
            (Err(_), name) => {
                let whole = path::absolute(&save.host)?;
                let parent = whole.parent().unwrap_or(&whole);
                let folder = fs::canonicalize(parent).ok();
                folder
                    .with_context(|| format!("there is no folder {}", parent.display()))?
                    .join(name.unwrap_or_default())
            }
        };
        let mut target =
            Target { save: save.clone(), real, began: (0, 0), brought: HashMap::new() };
        let probe = tempfile::tempfile_in(target.near())?.metadata()?;
        target.began = (probe.ctime(), probe.ctime_nsec());

        let guest =
            normalize(&Path::new(OsStr::from_bytes(&job.launch.directory)).join(&save.guest));
        let mut first_indexes = HashMap::new();
        for (index, path, origin) in job.files.origins() {
            let Ok(relative) = origin.path.strip_prefix(&target.real) else { continue };
            let index = *first_indexes.entry(origin.identity()).or_insert(index);
            let is_round_trip = guest.join(relative) == path;
            if is_round_trip || !target.brought.contains_key(&origin.path) {
                target.brought.insert(
                    origin.path.clone(),
                    Brought { index, origin: origin.clone(), is_round_trip },
                );
            }
        }
        Ok(target)
    }

    fn name(&self) -> String {
        format!("{} to {}", self.save.guest.display(), self.save.host.display())
    }

    /// Such as /dev/null, which must be written to and never replaced.
    fn is_special(&self) -> bool {
        fs::metadata(&self.save.host)
            .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
    }

    /// A folder on the same file system as the destination, so that moving in is a rename.
    fn near(&self) -> PathBuf {
        match self.real.parent() {
            _ if self.is_special() => env::temp_dir(),
            Some(parent) if !self.real.is_dir() => parent.into(),
            _ => self.real.clone(),
        }
    }

    /// Where an entry belongs. A lone file that is saved to a folder goes inside it.
    fn place_of(&self, entry: &Saved) -> PathBuf {
        let mut place = self.real.clone();
        place.extend(relative_path(entry));
        if entry.path.is_empty() && entry.kind != SavedKind::Directory && place.is_dir() {
            place.extend(self.save.guest.file_name());
        }
        place
    }

    /// The guest has not written it, and has never seen the host's file that is in its place: it comes from a disk,
    /// or from another of the host's folders.
    fn is_from_elsewhere(&self, entry: &Saved) -> bool {
        let brought = self.brought.get(&self.place_of(entry));
        !entry.is_rewritten && !brought.is_some_and(|brought| brought.is_round_trip)
    }

    /// If this entry is the very file that was brought in from its place: the host's file as it was.
    fn original_of(&self, entry: &Saved) -> Option<&Origin> {
        let brought = self.brought.get(&self.place_of(entry))?;
        (entry.origin == Some(brought.index)).then_some(&brought.origin)
    }
}

fn relative_path(entry: &Saved) -> &Path {
    Path::new(OsStr::from_bytes(&entry.path))
}

impl Incoming {
    fn add(&mut self, target: &Target, message: ToHost, payload: &[u8]) -> Result<()> {
        match message {
            ToHost::SaveEntry(entry) => self.add_entry(target, entry),
            ToHost::SaveData(offset) => {
                Ok(self.open.iter().try_for_each(|file| file.write_all_at(payload, offset))?)
            }
            _ => bail!("the kernel sent a message out of turn"),
        }
    }

    fn add_entry(&mut self, target: &Target, entry: Saved) -> Result<()> {
        let relative = relative_path(&entry);
        let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
        let is_placed = match relative.parent() {
            Some(parent) => self.directories.contains(parent),
            None => self.entries.is_empty() && !matches!(entry.kind, SavedKind::Symlink(_)),
        };
        ensure!(is_plain && is_placed, "the kernel sent the bad path {relative:?}");

        self.open = None;
        match entry.kind {
            SavedKind::Directory => _ = self.directories.insert(relative.into()),
            SavedKind::File { size } if !self.files.contains_key(&entry.inode) => {
                let mut data = None;
                // A file with further names may be needed under one of those.
                if entry.is_rewritten || entry.links > 1 || target.original_of(&entry).is_none() {
                    let path = self.staging(target)?.join(entry.inode.to_string());
                    self.open.insert(File::create_new(&path)?).set_len(size)?;
                    data = Some(path);
                }
                self.files.insert(entry.inode, data);
            }
            _ => {}
        }
        self.entries.push(entry);
        Ok(())
    }

    fn staging(&mut self, target: &Target) -> Result<&Path> {
        let staging = match self.staging.take() {
            Some(staging) => staging,
            None => TempFolder::hidden_in(&target.near())?,
        };
        Ok(self.staging.insert(staging).path())
    }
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
                let save = Save { guest: "x".into(), host: place.clone() };
                let target = Target { save, real: place.clone(), began: (i64::MAX, 0), brought: HashMap::new() };
                let mut saver = Saver { waiting: [target].into(), incoming: None, failures: vec![], notes: vec![] };
                saver.receive(ToHost::SaveBegin, &[]).unwrap();
                for (inode, (names, kind, target)) in (0..).zip([(vec![], 0, "")].into_iter().chain(entries)) {
                    let target = target.replace("OUTSIDE", outside.to_str().unwrap()).into_bytes();
                    let kind = [SavedKind::Directory, SavedKind::File { size: 3 }, SavedKind::Symlink(target)].into_iter().nth(kind as usize).unwrap();
                    let path = names.join("/").into_bytes();
                    let entry = Saved { path, kind, inode: inode % 5, links: 2, permissions: 0o7777, modified: 0, origin: None, is_rewritten: true };
                    saver.receive(ToHost::SaveEntry(entry), &[]).unwrap();
                    saver.receive(ToHost::SaveData(0), b"bad").unwrap();
                }
                saver.receive(ToHost::SaveEnd(Ok(())), &[]).unwrap();
            }
            prop_assert_eq!(fs::read_to_string(outside.join("secret")).unwrap(), "kept");
            prop_assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
            prop_assert_eq!(fs::read_dir(&folder).unwrap().count(), 1 + place.exists() as usize);
        }
    }
}
