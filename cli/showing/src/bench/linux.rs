//! Boots a Linux kernel in the QEMU that ringside uses, with the benchmark as its first program.

use abi::Arch;
use anyhow::{Context, Result};
use boot::Root;
use cpio::newc::{Builder, trailer};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::{ffi::OsStringExt, fs::MetadataExt};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use running::{cpu, data_file, disk, embedded, guest_files::HOSTS};

const TIME_LIMIT: Duration = Duration::from_secs(900);

/// What Linux may need to mount the disk.
const MODULES: [&str; 11] = [
    "virtio",
    "virtio_ring",
    "virtio_pci_modern_dev",
    "virtio_pci_legacy_dev",
    "virtio_pci",
    "virtio_blk",
    "crc16",
    "crc32c_generic",
    "mbcache",
    "jbd2",
    "ext4",
];

/// Linux panics if process 1 is given more than 32 words.
pub const MOST_ROWS: usize = 28;

/// Returns what it printed.
pub fn run(
    arch: Arch,
    kernel: &Path,
    root: &Root,
    disk_mib: Option<u32>,
    arguments: &str,
    pti: bool,
    icount: bool,
) -> Result<String> {
    let folder = boot::private_folder()?;
    let archive = folder.path().join("initrd");
    disk_mib.iter().try_for_each(|mib| disk::new(&folder.path().join("disk"), *mib))?;
    write_archive(
        arch,
        File::create(&archive)?,
        root,
        &disk_mib.map_or(Vec::new(), |_| modules(kernel)),
    )?;
    let isolation = if pti { "pti=on" } else { "pti=off" };
    let command_line = format!(
        "{} loglevel=0 panic=-1 mitigations=off {isolation} -- {arguments}",
        cpu::named(arch).tools.linux_options
    );
    boot::qemu::run_linux(arch, kernel, folder.path(), &command_line, icount, "done", TIME_LIMIT)
}

/// Those of boot/vmlinuz-VERSION are in lib/modules/VERSION, whether it is installed or only unpacked.
fn modules(kernel: &Path) -> Vec<PathBuf> {
    let kernel = fs::canonicalize(kernel).unwrap_or_default();
    let version = kernel.file_name().unwrap_or_default().to_string_lossy().replace("vmlinuz-", "");
    let folders = ["../lib/modules", "../usr/lib/modules"]
        .map(|place| kernel.with_file_name(place).join(&version));
    let all = folders
        .iter()
        .find_map(|folder| data_file::paths_below(folder).ok().filter(|all| !all.is_empty()))
        .unwrap_or_default();
    let find = |name: &&str| {
        all.iter().find(|path| path.file_prefix().is_some_and(|prefix| prefix == *name))
    };
    MODULES.iter().filter_map(find).cloned().collect()
}

fn write_archive(arch: Arch, mut file: File, root: &Root, modules: &[PathBuf]) -> Result<()> {
    for (index, module) in modules.iter().enumerate() {
        file = add(file, &format!("{index:05}"), &fs::read(module)?, 0o100644, 0)?;
    }
    file = Builder::new("dev").mode(0o040755).write(file, 0).finish()?;
    for (name, major, minor) in [("dev/console", 5, 1), ("dev/null", 1, 3), ("dev/zero", 1, 5)] {
        file = Builder::new(name)
            .mode(0o020666)
            .rdev_major(major)
            .rdev_minor(minor)
            .write(file, 0)
            .finish()?;
    }
    // The guest has its own of some of the folders on the way, and so never asked about those.
    let used = root.used();
    let paths: BTreeSet<&Path> =
        used.iter().flat_map(|path| path.ancestors()).chain([Path::new("/etc")]).collect();
    for path in paths.into_iter().filter(|path| path.parent().is_some()) {
        let metadata = fs::symlink_metadata(path)?;
        let bytes = match metadata.file_type() {
            kind if kind.is_symlink() => fs::read_link(path)?.into_os_string().into_vec(),
            kind if kind.is_dir() => Vec::new(),
            _ => fs::read(path).unwrap_or_default(),
        };
        file = add(file, &path.to_string_lossy()[1..], &bytes, metadata.mode(), metadata.mtime())?;
    }
    file = add(file, "etc/hosts", HOSTS, 0o100644, 0)?;
    file = add(
        file,
        "init",
        embedded::program(arch, "bench").context("it is built in")?,
        0o100755,
        0,
    )?;
    trailer(file)?;
    Ok(())
}

/// Python trusts a compiled module only if its source has the time that it had then.
fn add(file: File, name: &str, bytes: &[u8], mode: u32, modified: i64) -> Result<File> {
    let mut entry =
        Builder::new(name).mode(mode).mtime(modified as u32).write(file, bytes.len() as u32);
    entry.write_all(bytes)?;
    Ok(entry.finish()?)
}
