//! What this crate needs of the kernel above it: six functions, which it knows only by their types.

use abi::archive::Manifest;
use abi::trace::{Access, Event};

use crate::{Channel, Disk, UserContext, frames::Archive, signal::SigInfo};

pub struct Kernel {
    /// The CPU, memory and the clock are ready.
    pub main: fn(Boot) -> !,
    /// A program has entered the kernel, on purpose or not. When these return, it goes on.
    pub system_call: fn(&UserContext),
    pub trap: fn(&UserContext, Trap),
    /// A new thread is about to leave the kernel, without ever having entered it.
    pub first_return: fn(&UserContext),
    /// A user copy could not touch this address. Returns whether it now can.
    pub fault_in_copy: fn(u64, Access) -> bool,
    /// For the trace.
    pub record: fn(Event),
}

/// Why a program has entered the kernel without asking to.
#[derive(Clone, Copy)]
pub enum Trap {
    PageFault {
        address: u64,
        access: Access,
    },
    /// Any other exception, as the signal that Linux sends for it on this machine.
    Fault(SigInfo),
    /// The instruction is a proper one for a program, but `UserContext::emulate` has to do its work.
    Emulate,
    /// One of the numbers in `irq`.
    Interrupt(u64),
}

/// What the kernel starts with. There is no other way to get a device, so each has one driver.
pub struct Boot {
    pub manifest: Manifest,
    pub archive: Archive,
    /// None on a machine that was booted from a disk image.
    pub channel: Option<Channel>,
    /// The one to mount, and /dev/vda.
    pub disk: Option<Disk>,
    pub raw_disk: Option<Disk>,
}

/// The channel's two wires.
#[derive(Clone, Copy, PartialEq)]
pub enum Port {
    /// Either side may speak at any time.
    News = 1,
    /// The kernel asks for the host's files, and waits for each answer. Only with `Launch::has_root`.
    Files = 2,
}

/// The kernel uses this once. The linker then finds its `Kernel` by name, and the compiler has checked
/// the type.
#[macro_export]
macro_rules! link_kernel {
    ($kernel:expr) => {
        #[unsafe(no_mangle)]
        static RINGSIDE_KERNEL: $crate::Kernel = $kernel;
    };
}

// SAFETY: the kernel forbids `unsafe`, so only `link_kernel!` can define this name.
unsafe extern "Rust" {
    #[link_name = "RINGSIDE_KERNEL"]
    pub(crate) safe static KERNEL: Kernel;
}
