//! What the files of a recovered state hold, in a form that is quick to compare and short enough to show.

use abi::ext3::{DiskInode, ROOT_INODE};
use anyhow::Result;
use linux_raw_sys::general::{S_IFDIR, S_IFIFO, S_IFLNK, S_IFREG, S_IFSOCK};
use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::{scratch::Scratch, state::Source};
use crate::strace::quote;
use running::disk::read::Reader;

/// A file that is no longer is shown whole.
const SHORT: usize = 48;
/// One that is longer than this is not looked through for stretches of one byte.
const LONG: u64 = 1 << 20;
const MOST_STRETCHES: usize = 6;

/// By path.
pub type Files = BTreeMap<Vec<u8>, Held>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Held {
    /// Two files are described alike only if they hold the same.
    pub text: Rc<str>,
    pub mode: u16,
    /// The user and the group.
    pub owner: (u32, u32),
}

/// Most blocks are the same in most states, so each is read once.
#[derive(Default)]
pub struct Describer {
    /// By a block's offset, its version, and how much of it is in the file. None is for zeros.
    blocks: HashMap<(u64, Source, u64), Option<u64>>,
    texts: HashMap<u64, Rc<str>>,
}

impl Describer {
    pub fn files(&mut self, scratch: &Scratch, is_audited: bool) -> Result<Files> {
        let (disk, mut files) = (Reader::new(&scratch.file)?, Files::new());
        let tree = if is_audited { disk.tree() } else { disk.tree_without_audit() }?;
        for (path, inode) in tree.into_iter().chain([(b".".to_vec(), disk.inode(ROOT_INODE)?)]) {
            let text: Rc<str> = match inode.kind() {
                S_IFREG => self.file(scratch, &disk, &inode)?,
                S_IFDIR => "a folder".into(),
                S_IFLNK => format!("a symlink to {}", quote(&disk.bytes(&inode, LONG)?)).into(),
                S_IFIFO => "a named pipe".into(),
                S_IFSOCK => "a socket".into(),
                _ => "a device".into(),
            };
            files.insert(path, Held { text, mode: inode.mode & 0o7777, owner: inode.owner() });
        }
        Ok(files)
    }

    fn file(&mut self, scratch: &Scratch, disk: &Reader, inode: &DiskInode) -> Result<Rc<str>> {
        let mut hasher = DefaultHasher::new();
        inode.size().hash(&mut hasher);
        for (offset, block) in disk.blocks(inode)? {
            let length = (inode.size() - offset).min(disk.superblock.block_size() as u64);
            let key = scratch
                .version(disk.start_of(block))
                .map(|version| (disk.start_of(block), version, length));
            let digest = match key.and_then(|key| self.blocks.get(&key)) {
                Some(digest) => *digest,
                None => digest_of(&disk.block(block)?[..length as usize]),
            };
            self.blocks.extend(key.map(|key| (key, digest)));
            digest.iter().for_each(|digest| (offset, digest).hash(&mut hasher));
        }
        let digest = hasher.finish();
        if let Some(text) = self.texts.get(&digest) {
            return Ok(text.clone());
        }
        let text: Rc<str> = describe(&disk.bytes(inode, LONG)?, inode.size(), digest).into();
        self.texts.insert(digest, text.clone());
        Ok(text)
    }
}

fn digest_of(bytes: &[u8]) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    bytes.iter().any(|byte| *byte != 0).then(|| hasher.finish())
}

fn describe(bytes: &[u8], size: u64, digest: u64) -> String {
    // Long stretches of one byte, and whatever lies between them.
    let (mut parts, mut between) = (Vec::new(), Vec::new());
    for same in bytes.chunk_by(|one, next| one == next) {
        if between.len() > SHORT || parts.len() > MOST_STRETCHES {
            break;
        } else if same.len() < 8 {
            between.extend(same);
        } else {
            parts.extend((!between.is_empty()).then(|| quote(&std::mem::take(&mut between))));
            parts.push(format!("{} x {}", quote(&same[..1]), same.len()));
        }
    }
    let is_short = size <= LONG && between.len() <= SHORT && parts.len() <= MOST_STRETCHES;
    parts.extend((!between.is_empty()).then(|| quote(&between)));
    match bytes.len() {
        0 => "empty".into(),
        1..=SHORT => quote(bytes),
        _ if is_short => parts.join(", "),
        _ => {
            let end = if size <= LONG { quote(&bytes[bytes.len() - 12..]) } else { String::new() };
            format!("{size} bytes, {}...{end}, hash {:012x}", quote(&bytes[..12]), digest >> 16)
        }
    }
}
