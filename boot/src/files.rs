//! The files that the guest will see, and the archive that carries them there.

use abi::PAGE_SIZE;
use abi::archive::{Content, Entry, Launch, Manifest};
use abi::schedule::Scheduling;
use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::{MAX_MEMORY_MIB, Root};

/// What one name costs the kernel's heap while it unpacks, generously.
const HEAP_PER_ENTRY: u64 = 1024;

/// By absolute path in the guest. Paths sort so that a directory comes before what it holds.
#[derive(Clone, Default)]
pub struct Files {
    nodes: BTreeMap<PathBuf, Node>,
    /// What lies under them.
    pub root: Root,
    /// The machine that its programs are for.
    pub arch: abi::Arch,
    pages: u64,
    trees: usize,
}

#[derive(Clone)]
struct Node {
    source: Source,
    permissions: u32,
    owner: u32,
    modified: SystemTime,
    origin: Option<Origin>,
}

/// The host's file that something was copied from, as it was then.
#[derive(Clone)]
pub(crate) struct Origin {
    /// With no symlink on the way to it.
    pub path: PathBuf,
    pub metadata: Metadata,
    /// Names of one file that came in with one folder are one file in the guest too.
    tree: usize,
}

#[derive(Clone)]
enum Source {
    Directory,
    Symlink(PathBuf),
    Bytes(Cow<'static, [u8]>),
    HostFile { path: PathBuf, size: u64 },
}

impl Origin {
    pub fn identity(&self) -> (usize, u64, u64) {
        (self.tree, self.metadata.dev(), self.metadata.ino())
    }
}

impl Source {
    fn size(&self) -> u64 {
        match self {
            Source::Bytes(bytes) => bytes.len() as u64,
            Source::HostFile { size, .. } => *size,
            Source::Directory | Source::Symlink(_) => 0,
        }
    }
}

impl Files {
    /// The kernel makes these two itself.
    pub fn is_reserved(guest: &Path) -> bool {
        guest.starts_with("/dev") || guest.starts_with("/proc")
    }

    pub fn over(root: Root) -> Files {
        Files { root, ..Files::default() }
    }

    /// On many hosts /bin is a link to /usr/bin, and so what is put in one belongs in the other.
    fn place(&self, guest: &Path) -> PathBuf {
        let guest = normalize(guest);
        self.root.resolve(&guest, false).unwrap_or(guest)
    }

    pub fn contains(&self, guest: &Path) -> bool {
        let guest = self.place(guest);
        self.nodes.contains_key(&guest) || self.root.look(&guest).is_some()
    }

    pub fn is_directory(&self, guest: &Path) -> bool {
        match self.nodes.get(&self.place(guest)) {
            Some(node) => matches!(node.source, Source::Directory),
            None => {
                normalize(guest).parent().is_none()
                    || self.root.find(guest).is_some_and(|host| host.is_dir())
            }
        }
    }

    pub fn read(&self, guest: &Path) -> Option<Cow<'_, [u8]>> {
        let Some(node) = self.nodes.get(&self.place(guest)) else {
            return fs::read(self.root.find(guest)?).ok().map(Cow::Owned);
        };
        match &node.source {
            Source::Bytes(bytes) => Some(Cow::Borrowed(bytes)),
            Source::HostFile { path, .. } => fs::read(path).ok().map(Cow::Owned),
            Source::Symlink(target) if target.is_absolute() && target != guest => self.read(target),
            _ => None,
        }
    }

    pub fn add_directory(&mut self, guest: &Path, permissions: u32, owner: u32) -> Result<()> {
        self.insert(
            guest,
            Node {
                source: Source::Directory,
                permissions,
                owner,
                modified: SystemTime::now(),
                origin: None,
            },
        )
    }

    /// Makes an empty folder for a disk to cover. Returns its real path.
    pub fn add_mount_point(&mut self, guest: &Path) -> Result<PathBuf> {
        let guest = self.root.resolve(&normalize(guest), true).unwrap_or_else(|| self.place(guest));
        if let Some(hidden) =
            self.nodes.keys().find(|path| **path != guest && path.starts_with(&guest))
        {
            bail!("a disk at {} would hide {}", guest.display(), hidden.display());
        }
        let is_software = self
            .root
            .find(&guest)
            .is_some_and(|host| fs::read_dir(host).is_ok_and(|mut all| all.next().is_some()));
        ensure!(
            !is_software,
            "a disk at {} would hide the software that is there",
            guest.display()
        );
        self.add_directory(&guest, 0o755, 0).map(|()| guest)
    }

    pub fn add_symlink(&mut self, guest: &Path, target: &Path) -> Result<()> {
        let source = Source::Symlink(target.into());
        self.insert(
            guest,
            Node {
                source,
                permissions: 0o777,
                owner: 0,
                modified: SystemTime::now(),
                origin: None,
            },
        )
    }

    pub fn add_bytes(
        &mut self,
        guest: &Path,
        bytes: impl Into<Cow<'static, [u8]>>,
        permissions: u32,
    ) -> Result<()> {
        self.insert(
            guest,
            Node {
                source: Source::Bytes(bytes.into()),
                permissions,
                owner: 0,
                modified: SystemTime::now(),
                origin: None,
            },
        )
    }

    /// Adds a file, or a folder with all that it holds. A symlink inside the folder stays a symlink,
    /// so it can't bring in anything from outside.
    pub fn add_from_host(&mut self, host: &Path, guest: &Path, owner: u32) -> Result<()> {
        let cannot_read = || format!("cannot read {}", host.display());
        let metadata = fs::metadata(host).with_context(cannot_read)?;
        self.trees += 1;
        let real = fs::canonicalize(host).unwrap_or(host.into());
        self.add_tree(&real, &metadata, guest, owner)
    }

    /// What came from the host, with its place in the archive and its path in the guest.
    pub(crate) fn origins(&self) -> impl Iterator<Item = (u32, &Path, &Origin)> {
        (0..).zip(&self.nodes).filter_map(|(index, (path, node))| {
            Some((index, path.as_path(), node.origin.as_ref()?))
        })
    }

    fn add_tree(
        &mut self,
        host: &Path,
        metadata: &Metadata,
        guest: &Path,
        owner: u32,
    ) -> Result<()> {
        let cannot_read = || format!("cannot read {}", host.display());
        let source = if metadata.is_dir() {
            Source::Directory
        } else if metadata.is_symlink() {
            Source::Symlink(fs::read_link(host).with_context(cannot_read)?)
        } else if metadata.is_file() {
            Source::HostFile { path: host.into(), size: metadata.len() }
        } else {
            bail!("{} is not a file or a folder, so it cannot be copied in", host.display());
        };
        self.insert(
            guest,
            Node {
                source,
                permissions: metadata.mode() & 0o1777,
                owner,
                modified: metadata.modified()?,
                origin: Some(Origin {
                    path: host.into(),
                    metadata: metadata.clone(),
                    tree: self.trees,
                }),
            },
        )?;
        if metadata.is_dir() {
            for entry in fs::read_dir(host).with_context(cannot_read)? {
                let entry = entry.with_context(cannot_read)?;
                self.add_tree(
                    &entry.path(),
                    &entry.metadata()?,
                    &guest.join(entry.file_name()),
                    owner,
                )?;
            }
        }
        Ok(())
    }

    /// Makes the missing directories above it. A file replaces a file; a directory that is already
    /// there stays as it is.
    fn insert(&mut self, guest: &Path, node: Node) -> Result<()> {
        let is_directory = matches!(node.source, Source::Directory);
        let through_link = self.root.resolve(&normalize(guest), true).filter(|_| is_directory);
        let guest = through_link.unwrap_or_else(|| self.place(guest));
        ensure!(
            !Files::is_reserved(&guest),
            "cannot put {} in the guest: /dev and /proc are the kernel's",
            guest.display()
        );
        let is_packed = guest.parent().is_none() || self.nodes.contains_key(&guest);
        if is_directory && is_packed && self.is_directory(&guest) {
            return Ok(());
        }
        let clashes = if is_directory { is_packed } else { self.is_directory(&guest) };
        ensure!(!clashes, "{} would be both a file and a folder in the guest", guest.display());
        // A folder of the host's stays root's, whatever is put in it.
        let parent = guest.parent().context("only the root has no parent")?;
        self.add_directory(parent, 0o755, if self.root.is_shown(parent) { 0 } else { node.owner })?;

        self.pages += node.source.size().div_ceil(PAGE_SIZE);
        let replaced = self.nodes.insert(guest, node);
        self.pages -= replaced.map_or(0, |old| old.source.size().div_ceil(PAGE_SIZE));
        // Here, so that a huge folder is refused without reading all of it.
        let needed = self.memory_needed_mib();
        ensure!(
            needed <= MAX_MEMORY_MIB,
            "the files need over {needed} MiB of memory, and the guest can have at most {MAX_MEMORY_MIB}"
        );
        Ok(())
    }

    /// The kernel keeps an eighth of memory for its heap, and the program needs room too.
    pub fn memory_needed_mib(&self) -> u64 {
        let for_contents = self.pages * PAGE_SIZE * 4 / 3;
        let for_names = self.nodes.len() as u64 * HEAP_PER_ENTRY * 12;
        // On ARM64, QEMU loads the archive half way up memory, or 128 MiB up.
        let archive = ((self.pages * PAGE_SIZE) >> 20) + 5;
        let to_load = if self.arch == abi::Arch::Arm64 { archive + archive.min(128) } else { 0 };
        to_load.max((for_contents.max(for_names) >> 20) + 16)
    }

    pub(crate) fn write_archive(
        &self,
        launch: Launch,
        scheduling: Scheduling,
        to: &mut File,
    ) -> Result<()> {
        let (mut entries, mut first_names) = (Vec::new(), HashMap::new());
        for (path, node) in &self.nodes {
            let identity = node.origin.as_ref().map(Origin::identity);
            let first_name = *first_names.entry(identity).or_insert(path);
            let content = match &node.source {
                Source::HostFile { .. } if first_name != path => {
                    Content::HardLink(first_name.as_os_str().as_bytes().to_vec())
                }
                Source::Directory
                    if self
                        .root
                        .look(path)
                        .is_some_and(|it| it.metadata.is_dir() && it.is_readable) =>
                {
                    Content::Overlay
                }
                Source::Directory => Content::Directory,
                Source::Symlink(target) => Content::Symlink(target.as_os_str().as_bytes().to_vec()),
                Source::Bytes(bytes) => append(&mut &bytes[..], to)?,
                Source::HostFile { path, size } => append_file(path, *size, to)
                    .with_context(|| format!("cannot copy {}", path.display()))?,
            };
            let modified = match node.modified.duration_since(UNIX_EPOCH) {
                Ok(since) => since.as_nanos() as i64,
                Err(before) => -(before.duration().as_nanos() as i64),
            };
            let path = path.clone().into_os_string().into_vec();
            entries.push(Entry {
                path,
                permissions: node.permissions,
                owner: node.owner,
                modified,
                content,
            });
        }
        Ok(to.write_all(&Manifest { launch, entries, scheduling }.encode())?)
    }
}

/// As it is now. It had `size` bytes when the guest's memory was checked, which leaves some to spare.
fn append_file(path: &Path, size: u64, to: &mut File) -> Result<Content> {
    let file = File::open(path)?;
    let now = file.metadata()?.len();
    ensure!(now <= size + (1 << 20), "it is still being written");
    Ok(append(&mut file.take(now), to)?)
}

fn append(from: &mut impl Read, to: &mut File) -> io::Result<Content> {
    let size = io::copy(from, to)?;
    to.seek_relative((size.next_multiple_of(PAGE_SIZE) - size) as i64)?;
    Ok(Content::File { size })
}

/// An absolute path with no "." or "..".
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => _ = normal.pop(),
            _ => {}
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*};

    proptest! {
        /// The kernel counts on this when it unpacks.
        #[test]
        fn every_entry_follows_its_directory(paths in vec(("[ab./]{0,9}|dev/a", any::<bool>()), 0..12)) {
            let mut files = Files::default();
            for (path, is_directory) in paths {
                _ = if is_directory { files.add_directory(Path::new(&path), 0o755, 0) } else { files.add_bytes(Path::new(&path), &b"x"[..], 0o644) };
            }
            let mut directories = vec![Path::new("/")];
            for (path, node) in &files.nodes {
                prop_assert!(directories.contains(&path.parent().unwrap()) && *path == normalize(path) && !Files::is_reserved(path));
                directories.extend(matches!(node.source, Source::Directory).then_some(path.as_path()));
            }
        }
    }
}
