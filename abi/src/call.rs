//! How a system call is described. The kernel's table holds the descriptions and sends them along
//! with a trace, so the host keeps no second list.

use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// What an argument or a result means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[rustfmt::skip]
pub enum Kind {
    // Numbers: signed and unsigned in 32 bits, then in 64.
    Int, Unsigned, Long, Size,
    Hex,
    /// An address that the kernel does not read or write, such as mmap's.
    Address,
    /// Permission bits.
    Mode,
    Fd,
    /// A directory's descriptor, or AT_FDCWD.
    DirFd,
    Signal,

    // Numbers that have names.
    AccessMode, Advice, AllocateMode, ArchCode, AtFlags, BarrierCode, ClockId, CloneFlags, CloseFlags,
    DescriptorFlags, Device, EpollCode, EpollFlags, EventfdFlags, Family, FcntlCode, FileAdvice, FileMode,
    FlockCode, FlushCode, FutexBits, FutexCode, FutexOperation, IdType, InotifyFlags, InotifyMask, IoctlCode,
    LockAllFlags, LockFlags, MapFlags, MaskHow, MemfdFlags, MessageFlags, OpenFlags, OtherOpenFlags, Personality, Policy,
    PrctlCode, PriorityOf, Protection, Protocol, PtraceCode, PtraceOptions, RandomFlags, RemapFlags,
    RenameFlags, Resource, Seconds, ShutdownHow, SleepFlags, SocketFlags, SocketLevel, SocketOption,
    SocketType, StatxFlags, StatxMask, SyncFlags, TimerId, TimerfdFlags, TimerfdSetFlags, UnlinkFlags,
    UsageOf, WaitFlags, Whence, XattrFlags,

    /// Points to a string that ends in NUL.
    Path,
    /// Points to bytes for the kernel; the next argument counts them.
    BytesIn,
    /// Points to room for bytes from the kernel; the result counts them.
    BytesOut,
    /// Likewise, for bytes that are a path, random, or directory entries.
    PathOut, RandomOut, EntriesOut,
    /// Point to an array of iovecs or pollfds; the next argument counts them.
    PiecesIn, PiecesOut, PollList,
    /// Point to an array of strings that ends in NULL.
    Arguments, Environment,

    /// Points to something that has no kind of its own, or whose kind another argument decides.
    Pointer,
    // Point to one structure, which the kernel reads,
    ActionIn, AltStackIn, CpuSetIn, EventIn, FdSet, FileTimesIn, GroupsIn, IntIn, ItimerIn, LimitIn, LockIn,
    MaskAndSizeIn, MessageIn, NameIn, OptionIn, SigInfoIn, SigSetIn, SocketAddressIn, TermiosIn,
    TimerspecIn, TimespecIn, TimevalIn, WindowIn,
    // or fills in.
    ActionOut, AddressOut, AltStackOut, CpuSetOut, CpuTimesOut, EventsOut, FdPairOut, GroupsOut, IntOut,
    ItimerOut, LengthInOut, LimitOut, LockOut, LongOut, MessageOut, NameOut, OffsetInOut, OptionOut,
    ResidencyOut, SecondsOut, SigInfoOut, SigSetOut, SocketAddressOut, StatOut, StatfsOut, StatusOut,
    StatxOut, SysinfoOut, TermiosOut, TimeLeftOut, TimerspecOut, TimespecOut, TimevalOut, UnameOut,
    UsageOut, WindowOut, ZoneOut,
}

impl Kind {
    /// How many bytes the tracer keeps of the structure that this points to.
    pub fn structure_size(self) -> Option<usize> {
        use Kind::*;
        Some(match self {
            IntIn | IntOut | LengthInOut | StatusOut => 4,
            OffsetInOut => 8,
            OptionIn | OptionOut | TimerspecIn | TimerspecOut => 32,
            MessageIn | MessageOut => 56,
            SocketAddressIn | SocketAddressOut => 128,
            AddressOut | FdPairOut | LongOut | SecondsOut | SigSetIn | SigSetOut | WindowIn
            | WindowOut | ZoneOut => 8,
            EventIn | LimitIn | LimitOut | MaskAndSizeIn | NameIn | NameOut | TermiosIn
            | TermiosOut | TimeLeftOut | TimespecIn | TimespecOut | TimevalIn | TimevalOut => 16,
            AltStackIn | AltStackOut => 24,
            ActionIn | ActionOut | CpuTimesOut | FileTimesIn | ItimerIn | ItimerOut | LockIn
            | LockOut => 32,
            Pointer | SigInfoIn | SigInfoOut | StatxOut | UsageOut => 48,
            StatOut | StatfsOut | SysinfoOut => 108,
            UnameOut => 130,
            // The most that is shown of these. Another argument says how long they are.
            CpuSetIn | CpuSetOut | FdSet | ResidencyOut | GroupsIn | GroupsOut => 512,
            _ => return None,
        })
    }

    /// Is it for the kernel to fill in?
    pub fn is_output(self) -> bool {
        use Kind::*;
        matches!(self, BytesOut | PathOut | RandomOut | EntriesOut | PiecesOut)
            || self as u8 >= ActionOut as u8
    }

    /// Does the kernel read or write through it?
    pub fn is_pointer(self) -> bool {
        self as u8 >= Kind::Path as u8
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub number: u32,
    pub name: String,
    pub arguments: Vec<Kind>,
    pub result: Kind,
    /// The function that handles it, as the table names it.
    pub handler: String,
}
