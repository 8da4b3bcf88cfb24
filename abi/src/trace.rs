//! What the kernel records of a traced run. It sends values; the host puts them into words.

use alloc::{boxed::Box, vec::Vec};
use serde::{Deserialize, Serialize};

use crate::{call::Description, frame::TrapFrame};

/// How many bytes of a buffer are recorded.
pub const BYTES_KEPT: usize = 32;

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
    },
    /// The kernel was entered, by any of the three ways.
    Enter(Box<Entry>),
    /// A system call's handler returned.
    Result {
        rax: u64,
        memory: Vec<Snippet>,
    },
    /// A user copy. It moved fewer bytes than `wanted` if it faulted.
    Copy {
        to_user: bool,
        address: u64,
        wanted: u64,
        copied: u64,
    },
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
    /// A signal was acted on; `handler` is 0 for its default action.
    Signal {
        number: u32,
        code: i32,
        address: u64,
        handler: u64,
    },
    /// The kernel went back to ring 3.
    Leave {
        by_sysret: bool,
        rip: u64,
        rax: u64,
    },
    Switch {
        to: i32,
        preempted: bool,
        old_cr3: u64,
        new_cr3: u64,
    },
    Exit {
        wait_status: u32,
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
    /// The address that a page fault was about.
    pub cr2: u64,
    /// The user's memory as it was then: a call's strings and buffers, or the code at RIP.
    pub memory: Vec<Snippet>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snippet {
    pub address: u64,
    pub bytes: Vec<u8>,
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
#[derive(Clone, Debug, Serialize, Deserialize)]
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
