//! The kernel's functions that arch calls. arch is compiled first and can't import them, so it declares them as a C header
//! would, and the linker connects the two.

use abi::archive::Manifest;
use abi::trace::{Access, Event};

use crate::{Channel, Disk, UserContext, frames::Archive, signal::SigInfo};

// SAFETY: the kernel forbids `unsafe`, so only `link_kernel!` can define these names, and it gives them these types.
unsafe extern "Rust" {
    /// The CPU, memory and the clock are ready.
    pub(crate) safe fn kernel_boot(boot: Boot) -> !;
    /// A program has entered the kernel. When this returns, the program goes on.
    pub(crate) safe fn kernel_trap(user: &UserContext, cause: Trap);
    /// A new thread is about to go to user mode for the first time.
    pub(crate) safe fn kernel_first_return(user: &UserContext);
    /// A user copy could not touch this address. Returns whether it now can.
    pub(crate) safe fn kernel_fault_in_copy(address: u64, access: Access) -> bool;
    /// Adds to the trace.
    pub(crate) safe fn kernel_record(event: Event);
}

/// Defines those five, in the kernel's main.rs. Each only calls the kernel's own function, such as `trap` in trap.rs.
#[macro_export]
macro_rules! link_kernel {
    () => {
        #[unsafe(no_mangle)]
        fn kernel_boot(machine: arch::Boot) -> ! {
            boot(machine)
        }

        #[unsafe(no_mangle)]
        #[inline(always)]
        fn kernel_trap(user: &arch::UserContext, cause: arch::Trap) {
            trap::trap(user, cause)
        }

        #[unsafe(no_mangle)]
        fn kernel_first_return(user: &arch::UserContext) {
            trap::first_return(user)
        }

        #[unsafe(no_mangle)]
        fn kernel_fault_in_copy(address: u64, access: abi::trace::Access) -> bool {
            fault::in_copy(address, access)
        }

        #[unsafe(no_mangle)]
        fn kernel_record(event: abi::trace::Event) {
            trace::record(event)
        }
    };
}

/// Why a program has entered the kernel.
#[derive(Clone, Copy)]
pub enum Trap {
    SystemCall,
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
