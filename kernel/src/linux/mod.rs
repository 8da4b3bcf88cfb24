//! Breadth: what real Linux programs need, and the boundary does not. No lesson depends on it.

pub mod files;
pub mod futex_call;
pub mod ids;
pub mod locks;
pub mod proc;
mod proc_text;
pub mod ptrace;
pub mod remap;
pub mod robust_futex;
pub mod rseq;
pub mod select;
pub mod sigqueue;
pub mod system;
pub mod terminal;
