//! The types that may cross the boundary as raw bytes.

use core::{mem, slice};
use linux_raw_sys::{elf_uapi, general as linux, system};

use crate::signal;

/// # Safety
///
/// Any bytes must make a valid value, since ring 3 chooses them. And the type must have no padding,
/// which would carry leftovers of the kernel's stack out to ring 3.
pub unsafe trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: any bytes are valid, zeros included.
        unsafe { mem::zeroed() }
    }

    fn as_bytes(&self) -> &[u8] {
        // SAFETY: with no padding, every byte is initialised.
        unsafe { slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>()) }
    }

    fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: likewise, and any bytes may be written.
        unsafe { slice::from_raw_parts_mut((&raw mut *self).cast(), size_of::<Self>()) }
    }
}

// SAFETY: an array has no gaps between its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

macro_rules! plain {
    ($($name:ty),*) => {
        // SAFETY: each is made of integers and raw pointers, with every gap a named field.
        $(unsafe impl Plain for $name {})*
    };
}

plain!(u8, u16, u32, u64, i32, i64, abi::clock::Clock);
plain!(linux::timespec, linux::timeval, linux::itimerval, linux::rusage, linux::rlimit64);
plain!(linux::stat, linux::statx, linux::statfs, linux::iovec, linux::pollfd);
plain!(linux::termios, linux::winsize, system::new_utsname);
plain!(elf_uapi::elf64_hdr, elf_uapi::elf64_phdr);
plain!(
    signal::SigInfo,
    signal::Action,
    signal::AltStack,
    signal::frame::SignalFrame,
    signal::frame::UserContext
);
