//! Breadth: what real Linux programs need, and the boundary does not. No lesson depends on it.

pub mod advice;
pub mod fcntl;
pub mod files;
pub mod futex_call;
pub mod host_files;
pub mod ids;
pub mod job_control;
pub mod locks;
mod proc;
pub mod ptrace;
pub mod remap;
pub mod robust_futex;
pub mod rseq;
pub mod scheduling;
mod signal_owner;
pub mod sigqueue;
pub mod sockets;
pub mod system;
pub mod terminal;
pub mod waiting;
pub mod xattr;

use abi::archive::Launch;

pub fn init(launch: &Launch) {
    terminal::init(launch.terminals, launch.window);
    proc::mount();
}
