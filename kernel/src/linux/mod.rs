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

use abi::{archive::Launch, call::Description};
use alloc::vec::Vec;

use crate::process::hooks::{self, Hooks};

/// `describe_calls` is for /proc/syscalls.
pub fn init(launch: &Launch, describe_calls: fn() -> Vec<Description>) {
    terminal::init(launch.terminals, launch.window);
    proc::mount(describe_calls);
    hooks::set(Hooks {
        call_begins: ptrace::call_begins,
        before_return: ptrace::before_return,
        sees_signal: ptrace::filter_signal,
        stops_by_signal: ptrace::stop_by_signal,
        interrupted: rseq::break_off,
        cloned: ptrace::cloned,
        vfork_done: ptrace::vfork_done,
        leaves_memory: robust_futex::release_all,
        executed: ptrace::executed,
        thread_ends: ptrace::thread_ends,
        process_ends: ptrace::process_ends,
        tracee_news: ptrace::news::collect,
    });
}
