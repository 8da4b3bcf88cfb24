//! What every thread is doing at one moment, so that the host can say why a run does not end.

use alloc::{boxed::Box, vec::Vec};
use core::ops::Range;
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
    /// Follows a blocked `Thread`, if the kernel knows more of its wait than the call's arguments say.
    Wait(Wait),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Wait {
    /// To read, write, accept or connect. It may have no descriptor any more.
    File(Descriptor),
    /// In poll, select or epoll_wait: the first few files, each with the events that would end the wait.
    AnyOf {
        first: Vec<(Descriptor, u32)>,
        left_out: u32,
    },
    /// For the other end of a named pipe to be opened.
    PipeToOpen,
    Lock {
        path: Vec<u8>,
        is_flock: bool,
        range: Range<u64>,
        holders: Vec<Holder>,
    },
    /// In wait4 or waitid, with its options: those whose news would end the wait.
    Children {
        children: Vec<i32>,
        tracees: Vec<i32>,
        options: u32,
    },
    /// In a ptrace stop.
    Tracer(i32),
    /// In wait4 or waitid, for a child that has ended. Its tracer has to wait for it first.
    HeldChild(i32),
}

/// Of a lock that is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Holder {
    Process(i32),
    Descriptor {
        pid: i32,
        fd: i32,
    },
    /// An open file that has no descriptor: it is mapped, or on its way through a socket.
    Unnumbered,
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
    /// In a `Wait`, negative if the process has closed it since.
    pub fd: i32,
    pub path: Vec<u8>,
    pub kind: Kind,
    /// The same for each descriptor of one file, pipe or socket.
    pub identity: u64,
    pub reads: bool,
    pub writes: bool,
    /// Always false. It keeps the layout, so that the kernel in a lab folder from 0.2.0 can still be understood.
    pub unused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// The host's stdin, stdout or stderr.
    Stream,
    Pipe,
    /// With the identity of its other end, if it has one.
    Socket(Option<u64>),
    Other,
    UnixListener,
    TcpListener {
        port: u16,
        is_published: bool,
    },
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
