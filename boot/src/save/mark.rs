//! Tells a file that an earlier save wrote from one that somebody has edited. A save leaves a hash of the contents
//! in an extended attribute. Times would not do, since `cp -p` and `tar` keep them. Where the host's file system has
//! no such attributes, every file counts as edited, and nothing is lost.

use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use twox_hash::XxHash64;

const NAME: &str = "user.ringside.saved";

pub fn mark_as_saved(path: &Path) {
    if let Ok(hash) = hash_of(path) {
        _ = lsetxattr(path, NAME, &hash, XattrFlags::empty());
    }
}

pub fn is_as_saved(path: &Path) -> bool {
    let mut mark = [0; 8];
    lgetxattr(path, NAME, &mut mark).is_ok() && hash_of(path).is_ok_and(|hash| hash == mark)
}

/// A later release must read the mark, and std's own hash may change with Rust's version.
fn hash_of(path: &Path) -> io::Result<[u8; 8]> {
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), XxHash64::with_seed(0));
    while let bytes @ [_, ..] = file.fill_buf()? {
        let count = bytes.len();
        hasher.write(bytes);
        file.consume(count);
    }
    Ok(hasher.finish().to_le_bytes())
}
