//! Boots anyone's x86-64 kernel, with no change to it, and watches it from outside.

mod kernel;
mod layout;
mod loader;
mod machine;
mod outputs;
mod sites;
mod stub;
mod trace;
mod trampoline;

pub use kernel::Kernel;
pub use machine::{Ending, Event, Machine, Options, SUCCESS};
pub use sites::Sites;

const MEMORY_MIB: u64 = 256;
