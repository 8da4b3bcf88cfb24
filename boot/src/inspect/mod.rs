//! Reads an x86-64 machine from outside, through QEMU. It needs no help from the kernel, which may
//! be anyone's, and may be dead.

mod history;
pub mod instruction;
pub(crate) mod memory;
mod names;
mod registers;
mod snapshot;
mod tables;

pub use history::{Exception, History, Source, describe_error_code, exception_name};
pub(crate) use memory::Memory;
pub use memory::{Access, Refusal, Walk, is_canonical};
pub use names::Executable;
pub use registers::Registers;
pub use snapshot::Snapshot;
pub use tables::{Descriptor, Gate};
