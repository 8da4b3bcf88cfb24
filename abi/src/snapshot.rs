//! What every thread is doing at one moment, so that the host can say why a run does not end.

use alloc::{boxed::Box, vec::Vec};
use serde::{Deserialize, Serialize};

use crate::trace::Entry;

/// One part. They come in this order, and a process's descriptors and threads follow it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Snapshot {
    Process(Process),
    Descriptor(Descriptor),
    Thread(Box<Thread>),
    End {
        /// Nothing inside the guest can wake any thread. If not, the host has asked for the run to end.
        is_stuck: bool,
        threads_left_out: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub name: Vec<u8>,
    pub is_stopped: bool,
    pub threads: Vec<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Descriptor {
    pub pid: i32,
    pub fd: i32,
    pub path: Vec<u8>,
    pub kind: Kind,
    /// The same for each descriptor of one file, pipe or socket.
    pub identity: u64,
    pub reads: bool,
    pub writes: bool,
    pub holds_a_lock: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// The host's stdin, stdout or stderr.
    Stream,
    Pipe,
    /// With the identity of its other end, if it has one.
    Socket(Option<u64>),
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub is_blocked: bool,
    /// How it last came into the kernel. What is seen is a little of the memory at each argument of a call.
    pub entry: Entry,
    pub stack: Vec<u8>,
}
