//! Puts what the guest changed into the host's files. Nothing there is deleted, no symlink is followed,
//! and where both sides have changed a file, both are kept.

use abi::channel::{Saved, SavedKind};
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use super::mark::{is_as_saved, mark_as_saved};
use super::modes::{mode_for, nanos_modified, set_mode, set_time};
use super::{Incoming, Target, relative_path};

const MOST_NAMED: usize = 5;
const LONGEST_NAME: usize = 255;
const LARGEST_MARKED: u64 = 256 << 20;

struct Merge<'a> {
    target: &'a Target,
    incoming: Incoming,
    notes: &'a mut Vec<String>,
    /// The guest's directories, and where on the host each of those that were needed is.
    directories: HashMap<&'a Path, &'a Saved>,
    folders: HashMap<&'a Path, PathBuf>,
    /// Where each of the guest's files is now, so that its other names become links to it.
    placed: HashMap<u64, PathBuf>,
    /// The host's files that have been written in place, for all of their names at once.
    rewritten: HashSet<(u64, u64)>,
    /// Where the guest's entries belong.
    places: HashSet<PathBuf>,
    /// Read-only folders that are open for the while, and their modes.
    opened: Vec<(PathBuf, u32)>,
}

pub(super) fn merge(
    target: &Target,
    mut incoming: Incoming,
    notes: &mut Vec<String>,
) -> Result<()> {
    let entries = std::mem::take(&mut incoming.entries);
    let Some(top) = entries.first() else { return Ok(()) };
    if target.is_special() {
        let data = incoming.files.get(&top.inode).cloned().flatten().context("it is a folder")?;
        io::copy(
            &mut File::open(data)?,
            &mut File::options().write(true).open(&target.save.host)?,
        )?;
        return Ok(());
    }

    if top.kind != SavedKind::Directory && target.save.host.as_os_str().as_bytes().ends_with(b"/") {
        fs::create_dir_all(&target.real)?;
    }

    // All are looked at before any is changed, since a change shows under every name of a file.
    let olds: Vec<Option<Metadata>> =
        entries.iter().map(|entry| fs::symlink_metadata(target.place_of(entry)).ok()).collect();
    let directories = entries.iter().filter(|entry| entry.kind == SavedKind::Directory);
    let mut merge = Merge {
        target,
        incoming,
        notes,
        directories: directories.map(|entry| (relative_path(entry), entry)).collect(),
        folders: HashMap::new(),
        placed: HashMap::new(),
        rewritten: HashSet::new(),
        places: entries.iter().map(|entry| target.place_of(entry)).collect(),
        opened: Vec::new(),
    };
    // Originals first, so that a new name for one of them becomes a link to it.
    let mut order: Vec<(&Saved, Option<Metadata>)> = entries.iter().zip(olds).collect();
    order.sort_by_cached_key(|(entry, _)| target.original_of(entry).is_none());
    let (mut failures, mut refuge) = (Vec::new(), None);
    for (entry, old) in order {
        if let Err(error) = merge.put(entry, old) {
            failures.push(format!("{:?}: {error:#}", target.place_of(entry)));
            _ = merge.rescue(entry, &mut refuge);
        }
    }
    merge
        .notes
        .extend(refuge.map(|refuge| format!("what could not be put in place is in {refuge:?}")));
    merge.note_removals();
    drop(merge.incoming);
    merge.opened.iter().rev().try_for_each(|(folder, mode)| set_mode(folder, *mode))?;
    ensure!(failures.is_empty(), "{}", some_of(&failures));
    Ok(())
}

impl<'a> Merge<'a> {
    fn put(&mut self, entry: &'a Saved, old: Option<Metadata>) -> Result<()> {
        let original = self.target.original_of(entry).map(|origin| &origin.metadata);
        let is_as_it_came = entry.kind == SavedKind::Directory || !entry.is_rewritten;
        if let Some(original) = original.filter(|_| is_as_it_came) {
            return self.change_attributes(entry, old, original);
        }
        if entry.kind == SavedKind::Directory {
            return self.folder(relative_path(entry)).map(drop);
        }

        let usual = self.target.place_of(entry);
        let mut place = match relative_path(entry).parent() {
            Some(parent) => self.folder(parent)?.join(usual.file_name().unwrap_or_default()),
            None => usual.clone(),
        };
        let mut old = old.filter(|_| place == usual);
        let mode = mode_for(entry, old.as_ref().filter(|old| old.is_file()), original);
        if let Some(there) = &old {
            if self.rewritten.contains(&(there.dev(), there.ino())) && original.is_some() {
                return Ok(());
            }
            if self.is_same(entry, &place, there)? {
                return self.finish_file(entry, &place, mode, original.map(nanos_modified));
            }
            let may_be_an_edit = self.target.is_from_elsewhere(entry) && !is_as_saved(&place);
            if there.is_dir() || may_be_an_edit || self.has_changed(&place, there) {
                if self.is_beside_already(entry, &place) {
                    return Ok(());
                }
                (place, old) = (self.beside(&place), None);
            }
        } else if original.is_some() && place == usual {
            self.notes.push(format!(
                "the host removed {place:?}, but the guest changed it, so it is back"
            ));
        }
        self.write(entry, &place, old.as_ref(), mode, original)
    }

    /// The contents are the host's own, so whatever has become of them there stands.
    fn change_attributes(
        &mut self,
        entry: &Saved,
        old: Option<Metadata>,
        original: &Metadata,
    ) -> Result<()> {
        let place = self.target.place_of(entry);
        let is_reachable = place
            .parent()
            .is_some_and(|parent| fs::canonicalize(parent).is_ok_and(|real| real == parent));
        let Some(old) = old.filter(|old| old.file_type() == original.file_type() && is_reachable)
        else {
            return Ok(());
        };
        let mode = mode_for(entry, Some(&old), Some(original));
        if mode != old.mode() & 0o777 && !old.is_symlink() {
            set_mode(&place, old.mode() & 0o7000 | mode)?;
        }
        if old.is_file() && !self.has_changed(&place, &old) {
            if entry.modified != nanos_modified(original) {
                set_time(&place, entry.modified)?;
            }
            self.placed.insert(entry.inode, place);
        }
        Ok(())
    }

    /// Makes the folder, and those above it, if they are not there.
    fn folder(&mut self, relative: &'a Path) -> Result<PathBuf> {
        if let Some(known) = self.folders.get(relative) {
            return Ok(known.clone());
        }
        let mut place = match relative.parent() {
            Some(parent) => self.folder(parent)?.join(relative.file_name().unwrap_or_default()),
            None => self.target.real.clone(),
        };
        let old = fs::symlink_metadata(&place).ok();
        if !old.as_ref().is_some_and(Metadata::is_dir) {
            if old.is_some() {
                place = self.beside(&place);
            }
            fs::create_dir(&place)?;
            set_mode(&place, mode_for(self.directories[relative], None, None))?;
        }
        let mode = fs::metadata(&place)?.mode() & 0o7777;
        if mode & 0o700 != 0o700 && set_mode(&place, mode | 0o700).is_ok() {
            self.opened.push((place.clone(), mode));
        }
        self.folders.insert(relative, place.clone());
        Ok(place)
    }

    fn has_changed(&self, place: &Path, now: &Metadata) -> bool {
        let stamp = |metadata: &Metadata| (metadata.len(), nanos_modified(metadata));
        match self.target.brought.get(place) {
            Some(brought) if stamp(&brought.origin.metadata) != stamp(now) => true,
            _ => (now.ctime(), now.ctime_nsec()) > self.target.began,
        }
    }

    fn is_same(&self, entry: &Saved, place: &Path, there: &Metadata) -> Result<bool> {
        Ok(match &entry.kind {
            SavedKind::Symlink(text) => {
                there.is_symlink() && fs::read_link(place)?.as_os_str().as_bytes() == text
            }
            SavedKind::File { size } if there.is_file() && there.len() == *size => {
                have_same_bytes(self.data_of(entry)?, place).unwrap_or(false)
            }
            _ => false,
        })
    }

    fn data_of(&self, entry: &Saved) -> Result<&Path> {
        let staged = self.incoming.files.get(&entry.inode).and_then(Option::as_ref);
        Ok(self.placed.get(&entry.inode).or(staged).context("the kernel sent no data for it")?)
    }

    /// A free name for the guest's version, next to the host's.
    fn beside(&mut self, place: &Path) -> PathBuf {
        let free = names_beside(place)
            .find(|name| fs::symlink_metadata(name).is_err() && !self.places.contains(name))
            .expect("there is no last name");
        self.note_both_kept(place, &free);
        free
    }

    /// So that saving again and again makes only one copy.
    fn is_beside_already(&mut self, entry: &Saved, place: &Path) -> bool {
        let copy = names_beside(place)
            .map_while(|name| Some((fs::symlink_metadata(&name).ok()?, name)))
            .find(|(there, name)| {
                !self.places.contains(name) && self.is_same(entry, name, there).unwrap_or(false)
            });
        copy.inspect(|(_, name)| self.note_both_kept(place, name)).is_some()
    }

    fn note_both_kept(&mut self, hosts: &Path, guests: &Path) {
        self.notes.push(format!(
            "the host has its own version of {hosts:?}, which is kept. The guest's is {:?}",
            guests.file_name().unwrap_or_default()
        ));
    }

    fn write(
        &mut self,
        entry: &Saved,
        place: &Path,
        old: Option<&Metadata>,
        mode: u32,
        original: Option<&Metadata>,
    ) -> Result<()> {
        let new = self.incoming.staging(self.target)?.join("new");
        _ = fs::remove_file(&new);
        if let SavedKind::Symlink(text) = &entry.kind {
            symlink(OsStr::from_bytes(text), &new)?;
            return Ok(fs::rename(new, place)?);
        }
        let data = self.data_of(entry)?.to_owned();
        if self.placed.contains_key(&entry.inode) {
            fs::hard_link(&data, &new).or_else(|_| fs::copy(&data, &new).map(drop))?;
            return Ok(fs::rename(new, place)?);
        }

        // A rename is all or nothing, but would part a file from its other names, or from its owner.
        let in_place = old.filter(|old| old.is_file()).filter(|old| {
            let is_linked =
                old.nlink() > 1 && (original.is_some() || !self.target.brought.contains_key(place));
            is_linked || chown(&data, Some(old.uid()), Some(old.gid())).is_err()
        });
        if let Some(old) = in_place {
            let mut file = File::options().write(true).open(place)?;
            io::copy(&mut File::open(data)?, &mut file)?;
            let length = file.stream_position()?;
            file.set_len(length)?;
            self.rewritten.insert((old.dev(), old.ino()));
        } else {
            set_mode(&data, mode)?;
            fs::rename(data, place)?;
        }
        self.finish_file(entry, place, mode, original.map(nanos_modified))
    }

    fn finish_file(
        &mut self,
        entry: &Saved,
        place: &Path,
        mode: u32,
        time_before: Option<i64>,
    ) -> Result<()> {
        let now = fs::symlink_metadata(place)?;
        if !now.is_file() {
            return Ok(());
        }
        // One that makes the round trip needs no mark, and a large sparse one would be slow to hash.
        if time_before.is_none() && now.len() <= LARGEST_MARKED {
            mark_as_saved(place);
        }
        if now.mode() & 0o777 != mode {
            set_mode(place, mode)?;
        }
        // If the guest has changed a file and put its old time back, the time of saving stands.
        if time_before != Some(entry.modified) {
            _ = set_time(place, entry.modified); // only its owner may
        }
        self.placed.entry(entry.inode).or_insert(place.into());
        Ok(())
    }

    /// The machine is about to go, and this is the only copy.
    fn rescue(&self, entry: &Saved, refuge: &mut Option<PathBuf>) -> Result<()> {
        let mut data = File::open(self.data_of(entry)?)?;
        let folder = match refuge.take() {
            Some(folder) => folder,
            None => {
                let mut builder = tempfile::Builder::new();
                builder
                    .prefix("ringside-unsaved-")
                    .permissions(Permissions::from_mode(0o700))
                    .tempdir()?
                    .keep()
            }
        };
        let path = if entry.path.is_empty() { Path::new("file") } else { relative_path(entry) };
        let path = refuge.insert(folder).join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(io::copy(&mut data, &mut File::create_new(path)?).map(drop)?)
    }

    fn note_removals(&mut self) {
        let kept = &self.places;
        let is_removed = |path: &&PathBuf| {
            self.target.brought[*path].is_round_trip
                && !kept.contains(*path)
                && path.parent().is_some_and(|parent| kept.contains(parent))
                && fs::symlink_metadata(path).is_ok()
        };
        let mut removed: Vec<String> =
            self.target.brought.keys().filter(is_removed).map(|path| format!("{path:?}")).collect();
        removed.sort();
        if !removed.is_empty() {
            self.notes.push(format!(
                "a save deletes nothing, so the host still has what the guest removed: {}",
                some_of(&removed)
            ));
        }
    }
}

fn names_beside(place: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(move |count: u32| {
        let end = if count == 1 { ".from-guest".into() } else { format!(".from-guest-{count}") };
        let start = place.file_name().unwrap_or_default().to_string_lossy();
        let start = &start[..start.floor_char_boundary(LONGEST_NAME - end.len())];
        place.with_file_name(format!("{start}{end}"))
    })
}

fn have_same_bytes(first: &Path, second: &Path) -> io::Result<bool> {
    let [mut first, mut second] =
        [BufReader::new(File::open(first)?), BufReader::new(File::open(second)?)];
    loop {
        let (a, b) = (first.fill_buf()?, second.fill_buf()?);
        let count = a.len().min(b.len());
        if count == 0 || a[..count] != b[..count] {
            return Ok(a == b);
        }
        first.consume(count);
        second.consume(count);
    }
}

fn some_of(items: &[String]) -> String {
    let more = if items.len() > MOST_NAMED {
        format!(", and {} more", items.len() - MOST_NAMED)
    } else {
        String::new()
    };
    items[..items.len().min(MOST_NAMED)].join(", ") + &more
}
