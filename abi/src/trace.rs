//! What the kernel records of a traced run. It sends values; the host puts them into words.

use alloc::{boxed::Box, vec::Vec};
use core::ops::Range;
use serde::{Deserialize, Serialize};

use crate::{call::Description, frame::TrapFrame};

/// The most of one buffer that a trace can keep.
pub const MAX_STRING: u32 = 64 * 1024;
/// The thread id of what happens while no thread can run.
pub const IDLE: i32 = 0;

/// Each level records more, and costs more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    #[default]
    Off,
    /// Only a fault that kills, so that it can be explained.
    Deaths,
    /// Each crossing, but of a system call only its number and result.
    Counts,
    /// With the arguments, and the user's bytes as they were then.
    Arguments,
    /// With the user copies, the way out, and the address space.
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
}

impl Settings {
    pub const OFF: Settings =
        Settings { level: Level::Off, string_limit: 0, file_names: false, doubts_stub: false };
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
    /// A system call's handler returned.
    Result(Outcome),
    /// A user copy. It moved fewer bytes than `wanted` if it faulted.
    Copy {
        access: UserAccess,
        address: u64,
        wanted: u64,
        copied: u64,
    },
    /// That copy has returned, and SMAP is still lifted.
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
    PageServed(Served),
    /// The kernel did an instruction's work itself, because the emulator refused to.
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
    /// The kernel went back to ring 3.
    Leave {
        by_sysret: bool,
        frame: Box<TrapFrame>,
    },
    /// `to` may be `IDLE`.
    Switch {
        to: i32,
        preempted: bool,
        old_cr3: u64,
        new_cr3: u64,
    },
    Exit {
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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub frame: TrapFrame,
    /// CS as the kernel itself reads it.
    pub kernel_cs: u16,
    /// Where on the kernel's stack the frame lies.
    pub kernel_rsp: u64,
    pub cr3: u64,
    /// With page-table isolation: the CR3 that ring 3 has instead.
    pub user_cr3: Option<u64>,
    /// The address that a page fault was about.
    pub cr2: u64,
    /// Names the address space, for `Event::Mapped`.
    pub space: i32,
    /// A call's strings and structures, and the code around RIP.
    pub seen: Seen,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub number: u32,
    /// None if the thread is not going back to see it.
    pub rax: Option<u64>,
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
pub enum Served {
    FreshPage,
    SharedZeroPage,
    FilePage,
    Copied,
    MadeWritable,
}

/// Read back from the CPU with `sgdt`, `sidt`, `str` and `rdmsr`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CpuSetup {
    pub gdt_address: u64,
    pub gdt: Vec<u64>,
    pub idt_address: u64,
    pub idt: Vec<[u64; 2]>,
    pub task_register: u16,
    pub star: u64,
    pub lstar: u64,
    pub sfmask: u64,
    pub efer: u64,
    pub cr0: u64,
    pub cr4: u64,
}
