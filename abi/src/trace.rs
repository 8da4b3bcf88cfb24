//! What the kernel records of a traced run. It sends values; the host puts them into words.

use alloc::{boxed::Box, vec::Vec};
use core::ops::Range;
use serde::{Deserialize, Serialize, Serializer};

use crate::disk::{Holding, Request};
use crate::{arm64, call::Description, errno::Errno, schedule, snapshot::Snapshot, x86_64};

/// The most of one buffer that a trace can keep.
pub const MAX_STRING: u32 = 64 * 1024;
/// The thread id of what happens while no thread can run.
pub const IDLE: i32 = 0;
/// That of process 1, which never leaves the kernel.
pub const INIT: i32 = 1;

/// Each level records more, and costs more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    #[default]
    Off,
    /// Only a fault that kills, and a hang, so that they can be explained.
    Deaths,
    /// Each crossing, but of a system call only its number and result.
    Counts,
    /// With the arguments, and the user's bytes as they were then.
    Arguments,
    /// With the user copies, the return to user mode, and the address space.
    Full,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub level: Level,
    /// How many bytes of a buffer to keep.
    pub string_limit: u32,
    /// Also record what file each descriptor is.
    pub file_names: bool,
    /// For an entry stub that may be wrong: record what it pushed, and send each record at once.
    pub doubts_stub: bool,
    /// Record the top of the program's stack at this many calls, so that the host can name their callers.
    pub stacks: u32,
}

impl Settings {
    pub const OFF: Settings = Settings {
        level: Level::Off,
        string_limit: 0,
        file_names: false,
        doubts_stub: false,
        stacks: 0,
    };
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Nanoseconds since boot.
    pub time: u64,
    pub tid: i32,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The first event: how the CPU is set up, and the table of system calls.
    Begin {
        cpu: Box<CpuSetup>,
        calls: Vec<Description>,
        slots: u32,
    },
    /// The kernel was entered, by any of the three ways.
    Enter(Box<Entry>),
    /// The stub has called the kernel. `words` are those from `frame_at` to the top of the thread's
    /// kernel stack, if it is on that stack.
    Pushed {
        frame_at: u64,
        stack_top: u64,
        words: Vec<u64>,
    },
    /// The program's stack, from its stack pointer up.
    Stack(#[serde(serialize_with = "in_one_piece")] Vec<u8>),
    /// A system call's handler returned.
    Result(Outcome),
    /// A user copy. It moved fewer bytes than `wanted` if it faulted.
    Copy {
        access: UserAccess,
        address: u64,
        wanted: u64,
        copied: u64,
    },
    /// That copy has returned, and the CPU still lets the kernel touch the program's memory.
    LeftOpen,
    /// A pointer failed the range check, so no copy was tried.
    Refused {
        address: u64,
        length: u64,
    },
    /// A fault in a user copy was found in the exception table.
    Fixup {
        resume_at: u64,
    },
    FaultResolved(Resolution),
    /// The file system has asked this of the disk. `block` and `count` are in its own blocks.
    Disk {
        request: Request,
        holding: Holding,
        block: u32,
        count: u32,
    },
    /// The kernel did an instruction's work itself, because the CPU refused to.
    Emulated,
    /// A signal was acted on. `info` is the start of its siginfo_t.
    Signal {
        info: [u64; 6],
        handler: u64,
    },
    /// A signal needed nothing of the thread that it was for: it was ignored, or it stopped it.
    SignalSpent {
        tid: i32,
        info: [u64; 6],
    },
    /// This thread was blocked, and now can run.
    Woke(i32),
    /// The kernel went back to the program.
    Leave(Box<Return>),
    /// `to` may be `IDLE`. The page tables are given by their physical addresses.
    Switch {
        to: i32,
        preempted: bool,
        old_table: u64,
        new_table: u64,
    },
    Exit {
        pid: i32,
        /// Of its process's threads.
        is_last: bool,
        wait_status: u32,
        user_nanos: u64,
        system_nanos: u64,
    },
    /// The mappings in this range have changed. A `Mapped` follows for each that is there now.
    Remapped {
        space: i32,
        range: Range<u64>,
    },
    Mapped {
        space: i32,
        region: Region,
    },
    Snapshot(Box<Snapshot>),
    /// Why a page that the program may use could not be supplied.
    NoPage(NoPage),
    /// The host has sent this signal. None is its order to end the run.
    FromHost(Option<u32>),
    /// Only in a search for a race.
    Schedule(schedule::Note),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoPage {
    PastTheEnd,
    DiskIsFull,
    /// The file is in memory, and files have taken all of it that they may.
    FilesFillMemory,
    OutOfMemory,
    Failed(Errno),
}

/// serde would otherwise take a byte at a time.
fn in_one_piece<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_bytes(bytes)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub cause: Cause,
    /// If not, the kernel was copying to or from the program, or was idle.
    pub from_user: bool,
    /// The program counter and the stack pointer of the code that was interrupted.
    pub pc: u64,
    pub sp: u64,
    /// Where on the kernel's stack its registers lie.
    pub frame_at: u64,
    pub page_table: u64,
    pub registers: Registers,
    /// Names the address space, for `Event::Mapped`.
    pub space: i32,
    /// A call's strings and structures, and the code around `pc`.
    pub seen: Seen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Call {
        number: u64,
        arguments: [u64; 6],
    },
    PageFault {
        address: u64,
        access: Access,
    },
    /// `--schedule` or `ringside crash` has stopped the program, after the instruction at `last`.
    Step {
        last: u64,
    },
    /// Any other exception.
    Fault,
    Timer,
    /// Any other interrupt.
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Return {
    pub pc: u64,
    pub sp: u64,
    /// What is in the register that holds a call's result.
    pub result: u64,
    pub registers: Registers,
}

/// What differs from one kind of machine to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Registers {
    X86_64(x86_64::Registers),
    Arm64(arm64::Registers),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CpuSetup {
    X86_64(x86_64::CpuSetup),
    Arm64(arm64::CpuSetup),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub number: u32,
    /// None if the thread is not going back to see it.
    pub result: Option<u64>,
    /// CPU time, so without any that the thread slept.
    pub nanos: u64,
    pub seen: Seen,
}

/// The program's state as it was at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    /// Addresses, and as many of the bytes there as could be read.
    pub memory: Vec<(u64, Vec<u8>)>,
    /// Descriptors, and their paths.
    pub files: Vec<(i32, Vec<u8>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub range: Range<u64>,
    /// Such as `r-xp`.
    pub rights: [u8; 4],
    /// A path, or a word such as `[stack]`.
    pub label: Vec<u8>,
    pub file_offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UserAccess {
    CopyIn,
    CopyOut,
    Clear,
    SaveVectors,
    LoadVectors,
}

/// What the page-fault handler did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resolution {
    FreshPage,
    SharedZeroPage,
    FilePage,
    Copied,
    MadeWritable,
}
