//! The source of earlier releases. Stored work is built on the kernel of the release that it was started
//! with, so today's kernel is free to change.

use flate2::{Crc, read::GzDecoder};
use std::io;
use std::sync::{Arc, OnceLock};

use running::data_file::Tree;

pub const THIS: &str = env!("CARGO_PKG_VERSION");
/// Its folders and submissions do not say which release they are from.
pub const FIRST: &str = "0.1.0";
/// The oldest whose kernel this command can talk to. Work from the first release is merged onto it.
pub const SECOND: &str = "0.2.0";

/// Oldest first. Each is `git archive` of what cli/running/build.rs embedded then, without the quiz.
const EARLIER: [(&str, &[u8]); 2] = [
    (FIRST, include_bytes!("../../releases/0.1.0.tar.gz")),
    (SECOND, include_bytes!("../../releases/0.2.0.tar.gz")),
];

/// The release whose kernel is used for work that was started with `release`. A version between two
/// releases gets the later one.
pub fn kernel_for(release: &str) -> &'static str {
    let mut usable = EARLIER.iter().map(|(name, _)| *name).filter(|name| *name != FIRST);
    usable.find(|name| !is_before(name, release)).unwrap_or(THIS)
}

/// As `embedded::project` was in that release. Each submission of a class asks several times.
pub fn project(release: &str) -> Option<Arc<Tree>> {
    static UNPACKED: [OnceLock<Arc<Tree>>; EARLIER.len()] = [const { OnceLock::new() }; _];
    let index = EARLIER.iter().position(|(name, _)| *name == release)?;
    let first_time = || unpack(EARLIER[index].1).expect("the archive is built in").into();
    Some(UNPACKED[index].get_or_init(first_time).clone())
}

fn unpack(archive: &[u8]) -> io::Result<Tree> {
    let mut tree = Tree::new();
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            tree.insert(entry.path()?.display().to_string(), io::read_to_string(entry)?);
        }
    }
    Ok(tree)
}

/// Is `release` older than `other`? A suffix such as `-dev` makes no difference.
pub fn is_before(release: &str, other: &str) -> bool {
    let numbers = |version: &str| -> Vec<u32> {
        version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
    };
    numbers(release) < numbers(other)
}

pub fn is_known(release: &str) -> bool {
    !is_before(release, "0.1") && !is_before(THIS, release)
}

/// A short name for some texts. Users' files record it, so it must never change.
pub fn fingerprint(tree: &Tree) -> String {
    let mut crc = Crc::new();
    for (name, text) in tree {
        crc.update(format!("{name}\0{text}\0").as_bytes());
    }
    format!("{:08x}", crc.sum())
}
