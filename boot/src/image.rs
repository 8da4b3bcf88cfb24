//! The file that is mounted as a disk.

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Flock, FlockType, fcntl_getlk};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Image {
    pub path: PathBuf,
    /// What the user knows it as.
    pub name: PathBuf,
    /// It is a copy of ours. Nobody else knows of it, and it need not outlive the host.
    pub is_scratch: bool,
}

impl Image {
    pub fn new(path: &Path) -> Image {
        Image { path: path.into(), name: path.into(), is_scratch: false }
    }

    /// Two kernels on one disk would each undo the other's work. The claim lasts while the file is open.
    pub fn claim(path: &Path, to_write: bool) -> Result<File> {
        let name = path.display();
        if !path.exists() {
            bail!("there is no disk called {name}. To make one: ringside disk new FILE --size 64");
        }
        ensure!(path.is_file(), "cannot mount {name}: it is not a regular file");
        let file = File::options()
            .read(true)
            .write(to_write)
            .open(path)
            .with_context(|| format!("cannot mount {name}"))?;
        let ours = if to_write { file.try_lock() } else { file.try_lock_shared() };
        ensure!(
            !matches!(ours, Err(TryLockError::WouldBlock)),
            "cannot mount {name}: another ringside is using it"
        );
        // QEMU takes the other kind of lock. On macOS the two are one, so this would find our own.
        let others = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock));
        ensure!(
            cfg!(target_os = "macos") || !matches!(others, Ok(Some(_))),
            "cannot mount {name}: another program is using it"
        );
        ensure!(
            !is_loop_device(&fs::canonicalize(path)?),
            "cannot mount {name}: this machine has it as a loop device. Unmount it first"
        );
        Ok(file)
    }

    pub fn refusal(path: &Path, reason: &str) -> String {
        let advice = if reason.contains("damaged") { ". `e2fsck -f` may mend it" } else { "" };
        format!("cannot mount {}: {reason}{advice}", path.display())
    }
}

/// Linux takes no lock when it mounts a file.
fn is_loop_device(path: &Path) -> bool {
    let mut devices = fs::read_dir("/sys/block").into_iter().flatten().flatten();
    devices.any(|device| {
        fs::read_to_string(device.path().join("loop/backing_file"))
            .is_ok_and(|name| Path::new(name.trim_end_matches('\n')) == path)
    })
}
