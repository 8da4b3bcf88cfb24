//! `lab upgrade`: moves a folder to this release. Nothing else writes to a student's files.

use anyhow::{Context, Result};
use std::{fs, path::Path};

use super::carry::{self, Carried};
use super::catalogue::Catalogue;
use super::folder::{self, Folder, MARKER};
use super::workshop::Workshop;
use super::{answers, migration::Migration, release};
use running::data_file::{self, Tree};
use running::style;

pub fn upgrade(catalogue: &Catalogue, folder: &Folder) -> Result<()> {
    let origin = &folder.origin;
    origin.check_is_not_newer()?;
    let lab = catalogue.newest(&origin.lab, &origin.variant(catalogue)?)?;
    // A kernel that is all the student's own keeps the language and the chapter that it was started with.
    let is_own = lab.definition.is_own_kernel();
    let starter =
        if is_own { lab.project_around(&folder.given(catalogue)?)? } else { lab.starter()? };
    let sources = folder.sources()?;
    if origin.is_from(&starter) {
        let stays = format!(" Its lab has format 1, and so stays on release {}.", lab.release);
        let why = if lab.release == release::THIS { "" } else { &stays };
        return style::paragraph("", &format!("This folder is up to date.{why}"));
    }
    let carried = merge(catalogue, folder, &starter).context(
        "nothing has been changed, and the folder can still be run, graded and handed in as it is",
    )?;

    let mut new = folder::furnishings(catalogue, &lab, &origin.seed, &starter)?;
    new.extend(carried.files);
    let given = folder.given(catalogue)?;
    let copy = keep_copy(folder, given.keys().chain(new.keys()))?;
    for settings in [".gitignore", ".cargo/config.toml", answers::FILE] {
        if folder.path.join(settings).exists() {
            new.remove(settings);
        }
    }
    let handout = keep_notes(catalogue, folder, &lab.release, &mut new)?;

    // The marker goes last, so that it never claims more than has been done.
    let marker = Tree::from_iter(new.remove_entry(MARKER));
    let mut changed = new.clone();
    changed.retain(|path, text| sources.get(path) != Some(text));
    data_file::write_tree(&folder.path, &changed)?;
    for gone in given.keys().filter(|path| !new.contains_key(*path)) {
        _ = fs::remove_file(folder.path.join(gone));
    }
    data_file::write_tree(&folder.path, &marker)?;

    let mut news = format!(
        "This folder is now on release {}, with your work in it. The old files are in {copy}.",
        lab.release
    );
    news += &handout;
    if !carried.forced.is_empty() {
        news += &format!(
            " The kernel has also changed in {}, where your version was kept.",
            carried.forced.join(", ")
        );
    }
    let bare = without_their_comments(&given, &sources, &new);
    if !bare.is_empty() {
        news += &format!(
            " Some of your comments in {} had no place, and are only in the copy.",
            bare.join(", ")
        );
    }
    style::paragraph("", &news)
}

/// `starter` with all of the student's changes, in any file. It fails unless the result builds.
fn merge(catalogue: &Catalogue, folder: &Folder, starter: &Tree) -> Result<Carried> {
    let Carried { files: mut mine, forced } = folder.runnable_sources(catalogue)?;
    let given = match folder.origin.release() {
        release::FIRST => folder.origin.lab(catalogue)?.starter()?,
        _ => folder.given(catalogue)?,
    };
    mine.remove("Cargo.lock"); // an editor's cargo rewrites it
    let workshop = Workshop::shared()?;
    let mut carried = carry::carry(&given, &mine, starter.clone(), &Migration::NONE)
        .and_then(|carried| workshop.build(&carried.files, &Tree::new()).map(|_| carried))
        .or_else(|error| folder.blame(error, &workshop))?;
    carried.forced.extend(forced);
    Ok(carried)
}

/// The files in which the student wrote a comment that is now in no file.
fn without_their_comments<'a>(given: &Tree, mine: &'a Tree, new: &Tree) -> Vec<&'a str> {
    let is_lost = |path: &str, line: &str| {
        let comment = line.split_once(carry::comment_mark(path));
        comment.is_some_and(|(_, words)| {
            !given.values().chain(new.values()).any(|text| text.contains(words.trim()))
        })
    };
    let changed = mine.iter().filter(|(path, text)| given.get(*path) != Some(text));
    changed
        .filter(|(path, text)| text.lines().any(|line| is_lost(path, line)))
        .map(|(path, _)| path.as_str())
        .collect()
}

/// Byte for byte. Returns where the copy is.
fn keep_copy<'a>(folder: &Folder, names: impl Iterator<Item = &'a String>) -> Result<String> {
    let name = |count: u32| match count {
        1 => format!(".ringside/release-{}", folder.origin.release()),
        _ => format!(".ringside/release-{}-{count}", folder.origin.release()),
    };
    let copy = (1..).map(name).find(|name| !folder.path.join(name).exists()).unwrap_or_default();
    for name in names.filter(|name| folder.path.join(name).exists()) {
        let to = folder.path.join(&copy).join(name);
        fs::create_dir_all(to.parent().unwrap_or(Path::new(".")))
            .and_then(|()| fs::write(&to, fs::read(folder.path.join(name))?))
            .with_context(|| format!("cannot write {}", to.display()))?;
    }
    Ok(copy)
}

/// A student may have written in README.md. Then the new handout goes beside it.
fn keep_notes(
    catalogue: &Catalogue,
    folder: &Folder,
    release: &str,
    new: &mut Tree,
) -> Result<String> {
    let readme = data_file::read_named(&folder.path, &["README.md".into()])?.remove("README.md");
    let given = folder.origin.lab_as_given(catalogue)?.files.remove("handout.md");
    if readme.is_none() || readme == given {
        return Ok(String::new());
    }
    let name = format!("README-{release}.md");
    let handout = new.remove("README.md").unwrap_or_default();
    new.insert(name.clone(), handout);
    Ok(format!(" Your README.md is as you left it, and the new handout is {name}."))
}
