//! Answers the kernel's questions about the host's files.

use abi::channel::{self, MAX_PAYLOAD};
use abi::errno::{EACCES, EIO, ENOENT, ESTALE, Errno};
use abi::root::{Answer, Listed, MOST_ENTRIES, Node, Question};
use rustix::fs::OFlags;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::{Root, Sight};
use crate::{Remote, machine::read_frame};

const MOST_NAMED: usize = 3;

struct Server {
    root: Root,
    /// The folder that was listed last, and all its entries.
    listing: (PathBuf, Vec<Listed>),
    /// How each file was when it was described.
    stamps: HashMap<PathBuf, Stamp>,
    refusals: Refusals,
}

/// It differs if a file has been written or replaced.
type Stamp = (u64, u64, i64, i64);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

/// What the guest asked for and did not get, though the host has it.
#[derive(Default)]
pub(crate) struct Refusals {
    /// In the order of the latest question about each.
    hidden: Vec<PathBuf>,
    changed: BTreeSet<PathBuf>,
}

impl Refusals {
    /// A program probes for many files that it can do without, so hidden ones are named only if it `has_failed`.
    pub fn notes(&self, has_failed: bool) -> Vec<String> {
        let changed = self.changed.iter().take(MOST_NAMED).map(|path| {
            format!("{path:?} changed on the host during the run, so the guest could not read the rest of it")
        });
        let hidden = self.hidden.iter().rev().take(MOST_NAMED).filter(|_| has_failed).map(|path| {
            let word = shlex::bytes::try_quote(path.as_os_str().as_bytes()).unwrap_or_default();
            format!(
                "the program looked for {path:?}, which is hidden from the guest because it may be private. To bring it in: --file {}",
                String::from_utf8_lossy(&word).replace(char::is_control, "?")
            )
        });
        changed.chain(hidden).collect()
    }

    fn note_hidden(&mut self, path: &Path) {
        self.hidden.retain(|other| other != path);
        if self.hidden.len() == MOST_NAMED {
            self.hidden.remove(0);
        }
        self.hidden.push(path.into());
    }
}

/// Until the machine has gone.
pub(crate) fn serve(root: Root, mut port: UnixStream, remote: &Remote) -> Refusals {
    let (listing, stamps, refusals) = Default::default();
    let (mut server, mut frame) = (Server { root, listing, stamps, refusals }, Vec::new());
    while let Ok(Some(body)) = read_frame(&mut port)
        && let Some((question, path)) = channel::decode(&body)
    {
        remote.note_life();
        let (path, mut bytes) =
            (Path::new(OsStr::from_bytes(if path.is_empty() { b"/" } else { path })), Vec::new());
        let answer = server.answer(question, path, &mut bytes).unwrap_or_else(Answer::Failed);
        channel::encode(&mut frame, &answer, &bytes);
        if port.write_all(&frame).is_err() {
            break;
        }
    }
    server.refusals
}

impl Server {
    fn answer(
        &mut self,
        question: Question,
        path: &Path,
        bytes: &mut Vec<u8>,
    ) -> Result<Answer, Errno> {
        let sight = self.root.look(path);
        let is_hidden = match &sight {
            Some(sight) => !sight.is_readable,
            None => self.root.is_in_an_installation(path),
        };
        if is_hidden {
            self.refusals.note_hidden(path);
        }
        let is_read = matches!(question, Question::Read { .. });
        let sight = sight.ok_or_else(|| if is_read { self.stale(path) } else { ENOENT })?;
        match question {
            Question::Describe => {
                self.root.used.lock().expect("nothing panics with it").insert(path.into());
                self.stamps.insert(path.into(), stamp(&sight.metadata));
                Ok(Answer::Node(describe(&sight)))
            }
            Question::List(position) if sight.is_readable && sight.metadata.is_dir() => {
                if self.listing.0 != path {
                    self.listing = (path.into(), self.list(path, &sight));
                }
                Ok(Answer::Entries(
                    self.listing
                        .1
                        .iter()
                        .skip(position as usize)
                        .take(MOST_ENTRIES as usize)
                        .cloned()
                        .collect(),
                ))
            }
            Question::Read { offset, length } if sight.is_readable && sight.metadata.is_file() => {
                let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
                let mut file = File::options()
                    .read(true)
                    .custom_flags(flags)
                    .open(&sight.host)
                    .map_err(|_| EACCES)?;
                bytes.reserve(MAX_PAYLOAD);
                let length = MAX_PAYLOAD.min(length as usize) as u64;
                let read = file
                    .seek(SeekFrom::Start(offset))
                    .and_then(|_| (&file).take(length).read_to_end(bytes));
                let now = read.and_then(|_| file.metadata()).map_err(|_| EIO)?;
                // The guest may have other pages of the file as it was, and must not get a mixture.
                if self.stamps.get(path) != Some(&stamp(&now)) {
                    bytes.clear();
                    return Err(self.stale(path));
                }
                Ok(Answer::Bytes)
            }
            _ => Err(EACCES),
        }
    }

    fn stale(&mut self, path: &Path) -> Errno {
        if self.stamps.contains_key(path) {
            self.refusals.changed.insert(path.into());
        }
        ESTALE
    }

    fn list(&self, folder: &Path, sight: &Sight) -> Vec<Listed> {
        let listed = |name: OsString| {
            let Node { number, mode, .. } = describe(&self.root.look(&folder.join(&name))?);
            Some(Listed { name: name.into_vec(), number, mode })
        };
        self.root.names(folder, sight).into_iter().filter_map(listed).collect()
    }
}

/// It is root's in the guest, and anyone there may use it, or else nobody. It is never set-user-ID.
fn describe(Sight { host, metadata, is_readable, .. }: &Sight) -> Node {
    let permissions = match metadata.mode() {
        _ if !is_readable => 0,
        _ if metadata.is_symlink() => 0o777,
        mode if mode & 0o111 != 0 => 0o755,
        _ => 0o644,
    };
    let text = if metadata.is_symlink() {
        fs::read_link(host).unwrap_or_default()
    } else {
        PathBuf::new()
    };
    Node {
        number: metadata.ino() ^ metadata.dev() << 40,
        mode: metadata.mode() & 0o170000 | permissions,
        size: if *is_readable { metadata.len() } else { 0 },
        modified: metadata
            .mtime()
            .saturating_mul(1_000_000_000)
            .saturating_add(metadata.mtime_nsec()),
        text: text.into_os_string().into_vec(),
    }
}
