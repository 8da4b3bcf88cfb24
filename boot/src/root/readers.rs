//! The one rule about private files: a file is shown only if whoever may read the software around it may
//! read the file too.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Who may read something on the host, by its permissions. They sort from the fewest to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Readers {
    Owner(u32),
    Group(u32),
    Everyone,
}

impl Readers {
    pub fn of(metadata: &Metadata) -> Readers {
        // A folder has to be both listed and entered.
        let needed = if metadata.is_dir() { 0o5 } else { 0o4 };
        match metadata.mode() {
            mode if mode & needed == needed => Readers::Everyone,
            mode if mode >> 3 & needed == needed => Readers::Group(metadata.gid()),
            _ => Readers::Owner(metadata.uid()),
        }
    }

    pub fn may_read(self, metadata: &Metadata) -> bool {
        let readers = Readers::of(metadata);
        metadata.is_symlink()
            || readers == Readers::Everyone
            || readers == self
            || self == Readers::Owner(metadata.uid())
    }
}
