//! What a class hands in: submissions, whole lab folders, and zips of either.

use anyhow::{Context, Result, anyhow, ensure};
use boot::TempFolder;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::catalogue::{Catalogue, is_inside};
use super::folder::Folder;
use super::work::Work;
use running::data_file::LARGEST;

const MOST_UNZIPPED_MIB: u64 = 1024;
const MOST_ENTRIES: usize = 100_000;
/// A course's site makes one zip of the zips that were handed in.
const DEEPEST_ZIP: u32 = 2;

pub struct HandIn {
    /// Its path below the class's folder.
    pub name: String,
    pub work: Result<Work>,
}

/// In order of name.
pub fn find(catalogue: &Catalogue, path: &Path) -> Vec<HandIn> {
    let mut found = Vec::new();
    let is_class = path.is_dir() && !Folder::is_at(path);
    let name = if is_class { PathBuf::new() } else { path.into() };
    look_at(catalogue, path, &name, 0, &mut found);
    found
}

fn look_at(catalogue: &Catalogue, path: &Path, name: &Path, depth: u32, found: &mut Vec<HandIn>) {
    let (before, is_top) = (found.len(), name == path || name.as_os_str().is_empty());
    let is_folder = path.is_dir() && (is_top || !path.is_symlink());
    let work = if is_folder && Folder::is_at(path) {
        return look_in_lab_folder(catalogue, path, name, found);
    } else if is_folder {
        match children(path) {
            Ok(all) => {
                return all.iter().for_each(|child| {
                    look_at(catalogue, &path.join(child), &name.join(child), depth, found)
                });
            }
            Err(error) => Err(error.into()),
        }
    } else if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("zip")) {
        match unzip(path, depth) {
            Ok(folder) => {
                look_at(catalogue, folder.path(), name, depth + 1, found);
                if found.len() > before {
                    return;
                }
                Err(anyhow!("the zip is empty"))
            }
            Err(error) => Err(error.context("cannot unzip it")),
        }
    } else {
        Work::read(path)
    };
    let work = work.and_then(|work| work.completed(catalogue));
    found.push(HandIn { name: name.display().to_string(), work });
}

/// It may hold a submission too. Each gets a row, unless the two are the same or the folder has no work.
fn look_in_lab_folder(catalogue: &Catalogue, path: &Path, name: &Path, found: &mut Vec<HandIn>) {
    let own = read_folder(catalogue, path).and_then(|work| work.completed(catalogue));
    let mut packed = Vec::new();
    for child in children(path)
        .unwrap_or_default()
        .iter()
        .filter(|child| child.extension().is_some_and(|end| end == "json"))
    {
        let work = Work::read(&path.join(child)).and_then(|work| work.completed(catalogue));
        if work.as_ref().is_ok_and(|work| !own.as_ref().is_ok_and(|own| own.files == work.files)) {
            packed.push(HandIn { name: name.join(child).display().to_string(), work });
        }
    }
    if packed.is_empty() || own.as_ref().is_ok_and(|own| !own.is_untouched()) {
        found.push(HandIn { name: name.display().to_string(), work: own });
    }
    found.extend(packed);
}

/// Without what macOS and git put among people's files.
fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names: Vec<PathBuf> = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name().into()))
        .collect::<io::Result<_>>()?;
    names.retain(|name| !is_litter(name));
    names.sort();
    Ok(names)
}

fn is_litter(path: &Path) -> bool {
    path.iter()
        .map(|part| part.to_string_lossy())
        .any(|part| part.starts_with("._") || ["__MACOSX", ".DS_Store", ".git"].contains(&&*part))
}

fn read_folder(catalogue: &Catalogue, path: &Path) -> Result<Work> {
    let (folder, top) = (Folder::open(path)?, path.canonicalize()?);
    let work = folder.work(catalogue)?;
    let answers = (!work.answers.is_empty()).then_some(super::answers::FILE);
    for name in work.files.keys().map(String::as_str).chain(answers) {
        ensure!(
            path.join(name).canonicalize()?.starts_with(&top),
            "{name} is a link to outside the folder"
        );
    }
    // Its copy of the starter is the student's word, and so is not to be built.
    Ok(Work { starter: None, ..work })
}

fn unzip(path: &Path, depth: u32) -> Result<TempFolder> {
    ensure!(depth < DEEPEST_ZIP, "it is a zip in a zip in a zip");
    ensure!(path.is_file(), "it is not a file");
    let mut zip = zip::ZipArchive::new(File::open(path)?)?;
    ensure!(zip.len() <= MOST_ENTRIES, "it has more than {MOST_ENTRIES} files");
    let (folder, mut room) = (boot::private_folder()?, MOST_UNZIPPED_MIB << 20);
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        // Windows has been known to write its own kind of slash.
        let name = entry.enclosed_name().context("it has a path that leads outside it")?;
        let name = PathBuf::from(name.to_string_lossy().replace('\\', "/"));
        let is_built = name.iter().rev().skip(2).any(|part| part == "target");
        if entry.is_dir()
            || is_built
            || is_litter(&name)
            || !is_inside(name.to_string_lossy().trim_start_matches("./"))
        {
            continue;
        }
        // One byte too many is enough for the file to be refused.
        let most = if name.extension().is_some_and(|end| end.eq_ignore_ascii_case("zip")) {
            room
        } else {
            LARGEST
        };
        let to = folder.path().join(name);
        fs::create_dir_all(to.parent().unwrap_or(&to))?;
        let size = io::copy(&mut entry.take(most + 1), &mut File::create(to)?)?;
        room = room
            .checked_sub(size)
            .with_context(|| format!("it holds more than {MOST_UNZIPPED_MIB} MiB"))?;
    }
    Ok(folder)
}
