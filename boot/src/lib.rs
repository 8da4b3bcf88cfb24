//! The host's side of a run: pack a program and its files, start the kernel in QEMU, and carry the
//! program's streams.

pub mod diagnosis;
mod files;
mod gdb;
mod image;
mod input;
pub mod inspect;
mod job;
mod kernel_log;
mod machine;
mod monitor;
mod publish;
pub mod qemu;
mod remote;
mod root;
mod save;
mod signals;
pub mod standalone;
pub mod stdio;
mod stuck;
pub mod symbols;
mod temporary;
mod terminal;
mod triple_fault;
mod watch;
mod watchdog;
mod writer;

pub use files::Files;
pub use image::Image;
pub use job::{Job, MAX_MEMORY_MIB, MIN_MEMORY_MIB};
pub use machine::{Ending, Event, Machine, Reset};
pub use publish::Publish;
pub use remote::Remote;
pub use root::{Root, is_elf};
pub use save::Save;
pub use stuck::Stuck;
pub use temporary::{TempFolder, private_folder};
pub use watch::{Sighting, Watch};
