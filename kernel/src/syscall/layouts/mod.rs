//! Where Linux's ABI differs between machines in more than a number. x86-64 has its own history, and ARM64
//! has the plainer ABI that Linux gives every newer machine.

#[cfg(target_arch = "aarch64")]
mod arm64;
#[cfg(target_arch = "aarch64")]
pub use arm64::*;

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;
