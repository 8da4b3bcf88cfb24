//! The source of earlier releases. Work that was done with one is told from its starter by comparing.

use anyhow::Result;
use flate2::{Crc, read::GzDecoder};
use std::io;

use crate::data_file::Tree;

pub const THIS: &str = env!("CARGO_PKG_VERSION");
/// Its folders and submissions do not say which release they are from.
pub const FIRST: &str = "0.1.0";

/// Each is `git archive` of what cli/build.rs embedded then, without the quiz.
const EARLIER: [(&str, &[u8]); 1] = [(FIRST, include_bytes!("../../releases/0.1.0.tar.gz"))];

/// As `embedded::project` was in that release.
pub fn project(release: &str) -> Result<Option<Tree>> {
    let Some((_, bytes)) = EARLIER.iter().find(|(name, _)| *name == release) else {
        return Ok(None);
    };
    let mut tree = Tree::new();
    for entry in tar::Archive::new(GzDecoder::new(*bytes)).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            tree.insert(entry.path()?.display().to_string(), io::read_to_string(entry)?);
        }
    }
    Ok(Some(tree))
}

/// Is `release` older than `other`?
pub fn is_before(release: &str, other: &str) -> bool {
    let numbers = |version: &str| -> Vec<u32> {
        version.split('.').map(|part| part.parse().unwrap_or(0)).collect()
    };
    numbers(release) < numbers(other)
}

/// A short name for some texts. Users' files record it, so it must never change.
pub fn fingerprint(tree: &Tree) -> String {
    let mut crc = Crc::new();
    for (name, text) in tree {
        crc.update(format!("{name}\0{text}\0").as_bytes());
    }
    format!("{:08x}", crc.sum())
}
