//! What a signal handler is given, in Linux's layouts. Each machine builds its signal frame from these.

use linux_raw_sys::general::{SI_KERNEL, SS_AUTODISARM, SS_DISABLE};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// One bit for each signal, from 1 to 64.
pub type SigSet = u64;

/// The start of `siginfo_t`. The rest of its 128 bytes is always zero.
#[repr(C)]
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
pub struct SigInfo {
    pub number: u32,
    pub errno: i32,
    /// Why it was sent. From 1 up, it came from the kernel.
    pub code: i32,
    pub padding: u32,
    /// A union: the address of a fault, or the sender's pid and uid and what goes with them.
    pub details: [u64; 4],
}

impl SigInfo {
    pub fn fault(number: u32, code: u32, address: u64) -> SigInfo {
        SigInfo { number, code: code as i32, details: [address, 0, 0, 0], ..SigInfo::default() }
    }

    pub fn from_kernel(number: u32) -> SigInfo {
        SigInfo::fault(number, SI_KERNEL, 0)
    }

    pub fn sent_by(number: u32, code: i32, pid: i32, uid: u32) -> SigInfo {
        SigInfo::fault(number, code as u32, (uid as u64) << 32 | pid as u64)
    }

    pub fn address(&self) -> u64 {
        self.details[0]
    }

    pub fn words(self) -> [u64; 6] {
        zerocopy::transmute!(SigInfo { padding: 0, ..self })
    }

    pub fn padded(self) -> [u64; 16] {
        let mut words = [0; 16];
        words[..6].copy_from_slice(&self.words());
        words
    }
}

/// The kernel's `struct sigaction`.
#[repr(C)]
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    /// Where the handler returns to: code in the C library that calls sigreturn.
    pub restorer: u64,
    pub mask: SigSet,
}

impl Action {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag as u64 != 0
    }
}

/// `stack_t`: another stack for handlers, so that a program can catch an overflow of its own.
#[repr(C)]
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
pub struct AltStack {
    pub base: u64,
    pub flags: u32,
    pub padding: u32,
    pub size: u64,
}

impl AltStack {
    pub(crate) fn holds(&self, sp: u64) -> bool {
        sp > self.base && sp - self.base <= self.size
    }

    /// For a signal frame.
    pub(crate) fn as_saved(self) -> AltStack {
        AltStack { flags: if self.size == 0 { SS_DISABLE } else { self.flags }, ..self }
    }

    pub fn is_in_use(&self, sp: u64) -> bool {
        self.flags & SS_AUTODISARM == 0 && self.holds(sp)
    }
}
