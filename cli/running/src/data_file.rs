//! Reads the files that people write: labs, checks, questions and submissions.

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub const LARGEST: u64 = 4 << 20;

/// Text files, by their paths from some folder.
pub type Tree = BTreeMap<String, String>;

/// As if it had been saved on Unix.
pub fn read(path: &Path) -> Result<String> {
    let text = String::from_utf8(read_bytes(path)?);
    Ok(tidy(&text.ok().with_context(|| {
        format!("{} is not in UTF-8. Save it in that encoding", path.display())
    })?))
}

/// A letter in another encoding is sure to be in a comment, where it must stop nothing.
pub fn read_source(path: &Path) -> Result<String> {
    Ok(tidy(&String::from_utf8_lossy(&read_bytes(path)?)))
}

/// Text that a person wrote: in UTF-8, in UTF-16 with a byte order mark, or else taken to be in Windows-1252,
/// which loses no byte. Returns the encoding too.
pub fn read_prose(path: &Path) -> Result<(String, &'static Encoding)> {
    let bytes = read_bytes(path)?;
    let likely = if str::from_utf8(&bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, encoding, _) = likely.decode(&bytes);
    Ok((tidy(&text), encoding))
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let metadata = fs::metadata(path).with_context(cannot_read)?;
    ensure!(metadata.is_file(), "{} is not a file", path.display());
    ensure!(metadata.len() <= LARGEST, "{} is larger than the limit of 4 MiB", path.display());
    fs::read(path).with_context(cannot_read)
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The source files below `folder`, but none that is hidden or was built.
pub fn read_sources(folder: &Path) -> Result<Tree> {
    let name = |path: PathBuf| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned());
    let names = paths_below(folder)?.into_iter().filter_map(name);
    read_named(folder, &names.filter(|name| is_source(name)).collect::<Vec<String>>())
}

/// Those of these source files that exist. Here and below, a name that ends in a slash stands for a whole folder.
pub fn read_named(folder: &Path, names: &[String]) -> Result<Tree> {
    let mut tree = Tree::new();
    for name in names.iter().filter(|name| folder.join(name).exists()) {
        if name.ends_with('/') {
            let files = read_sources(&folder.join(name))?;
            tree.extend(files.into_iter().map(|(path, text)| (format!("{name}{path}"), text)));
        } else {
            tree.insert(name.clone(), read_source(&folder.join(name))?);
        }
    }
    Ok(tree)
}

pub fn is_among(names: &[String], path: &str) -> bool {
    names.iter().any(|name| name == path || (name.ends_with('/') && path.starts_with(name)))
}

fn is_source(name: &str) -> bool {
    let ends = ["rs", "s", "S", "inc", "ld", "toml", "lock", "md", "c", "h"];
    name == "Makefile" || name.rsplit_once('.').is_some_and(|(_, end)| ends.contains(&end))
}

pub fn only(tree: &Tree, names: &[String]) -> Tree {
    let named = tree.iter().filter(|(path, _)| is_among(names, path));
    named.map(|(path, text)| (path.clone(), text.clone())).collect()
}

pub fn overlaid(under: &Tree, over: &Tree) -> Tree {
    under.clone().into_iter().chain(over.clone()).collect()
}

/// The part of a tree below a folder, whose name ends in a slash.
pub fn below(tree: &Tree, folder: &str) -> Tree {
    tree.iter()
        .filter_map(|(path, text)| Some((path.strip_prefix(folder)?.to_owned(), text.clone())))
        .collect()
}

/// Leaves alone a file that is right already, so that cargo does not rebuild it.
pub fn write_tree(folder: &Path, tree: &Tree) -> Result<()> {
    for (name, text) in tree {
        let path = folder.join(name);
        if !fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

/// Every file that is not hidden, in order.
pub fn paths_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        match entry.file_name().to_string_lossy().as_ref() {
            name if name.starts_with('.') || name == "target" => {}
            _ if entry.file_type()?.is_dir() => paths.extend(paths_below(&entry.path())?),
            _ => paths.push(entry.path()),
        }
    }
    paths.sort();
    Ok(paths)
}
