//! The archive that the host gives the kernel at boot: one program to run, and its files.
//!
//! First come the files' contents, in order, each from a page boundary, so that the kernel can use
//! them where they lie. Then comes the `Manifest`, and last its length in four bytes.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

use crate::{channel::WindowSize, disk::Mount, schedule::Scheduling, trace};

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub launch: Launch,
    /// A directory comes before what it holds.
    pub entries: Vec<Entry>,
    /// It comes last, where the kernel in a lab folder from 0.2.0 does not look.
    pub scheduling: Scheduling,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    /// The first is also the program's path.
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<Vec<u8>>,
    pub directory: Vec<u8>,
    pub uid: u32,
    /// The host's installed software lies under the root directory.
    pub has_root: bool,
    /// The TCP ports that the host wants to hear of, when something listens there.
    pub published: Vec<u16>,
    pub mount: Option<Mount>,
    /// Page-table isolation.
    pub pti: bool,
    /// The seed that decides where threads are preempted, in place of the timer.
    pub schedule: Option<u64>,
    /// Paths to send back when the program ends.
    pub saves: Vec<Vec<u8>>,
    /// Which of stdin, stdout and stderr are a terminal.
    pub terminals: [bool; 3],
    /// How many nanoseconds other processes may outlive the program. None is as long as they like.
    pub linger: Option<u64>,
    pub window: WindowSize,
    pub trace: trace::Settings,
    /// gdb is attached to the machine. It sees only the pages that are present, and wants to see a crash.
    pub is_debugged: bool,
    /// Nanoseconds since 1970.
    pub date: u64,
    pub random_seed: [u8; 32],
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub path: Vec<u8>,
    pub permissions: u32,
    pub owner: u32,
    /// Nanoseconds since 1970.
    pub modified: i64,
    pub content: Content,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Content {
    Directory,
    /// A directory that lies over the one that the host has at this path.
    Overlay,
    Symlink(Vec<u8>),
    File {
        size: u64,
    },
    /// Another name for the earlier file that has this path.
    HardLink(Vec<u8>),
}

impl Manifest {
    /// The bytes that end an archive.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = postcard::to_allocvec(self).expect("a Vec has room");
        bytes.extend((bytes.len() as u32).to_le_bytes());
        bytes
    }

    pub fn decode(archive: &[u8]) -> Option<Manifest> {
        let (rest, length) = archive.split_last_chunk::<4>()?;
        let start = rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?;
        postcard::from_bytes(&rest[start..]).ok()
    }
}
