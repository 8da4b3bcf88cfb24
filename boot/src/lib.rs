//! The host's side of a run: pack a program and its files, start the kernel in QEMU, and carry the
//! program's streams.

mod budget;
mod files;
mod job;
mod kernel_log;
mod machine;
pub mod qemu;
mod remote;
mod save;
mod signals;
pub mod stdio;
pub mod symbols;
mod terminal;
mod writer;

pub use budget::Stuck;
pub use files::Files;
pub use job::{Job, MAX_MEMORY_MIB, MIN_MEMORY_MIB, private_folder};
pub use machine::{Ending, Event, Machine, Reset};
pub use remote::Remote;
pub use save::Save;
