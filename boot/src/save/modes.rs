//! The permissions and the time of a saved file.

use abi::channel::Saved;
use rustix::fs::{AtFlags, CWD, Mode, Timespec, Timestamps, UTIME_OMIT};
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::{io, path::Path, sync::LazyLock};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// There is no way to read it but to set it.
static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let umask = rustix::process::umask(Mode::from_raw_mode(0o077));
    rustix::process::umask(umask);
    Permissions::from_mode(umask.bits() as _).mode()
});

/// `old` is what the entry replaces. `original` is that file when the run began, if the entry is it.
pub fn mode_for(entry: &Saved, old: Option<&Metadata>, original: Option<&Metadata>) -> u32 {
    let guests = entry.permissions & 0o777;
    let Some(old) = old else { return guests & !*UMASK | 0o400 };
    let mut mode = old.mode() & 0o777;
    if let Some(original) = original {
        // A chmod in the guest counts, bit by bit.
        let changed = (original.mode() ^ guests) & 0o777;
        return mode & !changed | guests & changed;
    }
    // Another file has taken the name. What was private on either side stays so.
    for (class, read) in [(0o070, 0o040), (0o007, 0o004)] {
        if guests & read == 0 {
            mode &= !class;
        }
    }
    mode | guests & (mode >> 2) & 0o111
}

pub fn nanos_modified(metadata: &Metadata) -> i64 {
    metadata.mtime().saturating_mul(NANOS_PER_SECOND).saturating_add(metadata.mtime_nsec())
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_time(path: &Path, nanos: i64) -> io::Result<()> {
    let (tv_sec, tv_nsec) =
        (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec, tv_nsec },
    };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
