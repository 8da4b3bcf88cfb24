//! How a system call is described. The kernel's table holds the descriptions and sends them along
//! with a trace, so the host keeps no second list.

use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// What an argument or a result means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Signed, 32 bits.
    Int,
    /// Signed, 64 bits.
    Long,
    /// Unsigned, 64 bits.
    Size,
    Flags,
    /// Permission bits.
    Mode,
    Fd,
    /// A directory's descriptor, or AT_FDCWD.
    DirFd,
    Signal,
    /// An address that the kernel does not read or write, such as mmap's.
    Address,
    /// Points to a structure that the kernel reads or writes.
    Pointer,
    /// Points to a string that ends in NUL.
    Path,
    /// Points to bytes for the kernel; the next argument counts them.
    BytesIn,
    /// Points to room for bytes from the kernel; the result counts them.
    BytesOut,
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
