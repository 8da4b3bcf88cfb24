//! A stopped thread's registers, as ptrace shows them.

use abi::errno::{EIO, Errno};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::tls::{Segments, check_base};
use super::user_context::NO_CALL;
use super::{Context, UserContext};

const USER_SIZE: u64 = 912;

/// `struct user_regs_struct`.
#[repr(C)]
#[derive(Clone, FromBytes, IntoBytes, Immutable)]
pub struct Registers {
    /// From R15 to RDI, in the order of `general`.
    general: [u64; 15],
    call_number: u64,
    rip: u64,
    cs: u64,
    rflags: u64,
    rsp: u64,
    ss: u64,
    fs_base: u64,
    gs_base: u64,
    selectors: [u64; 4],
}

#[rustfmt::skip]
fn general(user: &mut UserContext) -> [&mut u64; 15] {
    let f = &mut user.0;
    [
        &mut f.r15, &mut f.r14, &mut f.r13, &mut f.r12, &mut f.rbp, &mut f.rbx, &mut f.r11, &mut f.r10,
        &mut f.r9, &mut f.r8, &mut f.rax, &mut f.rcx, &mut f.rdx, &mut f.rsi, &mut f.rdi,
    ]
}

impl Registers {
    /// For the thread that is running.
    pub fn of(user: &mut UserContext) -> Registers {
        let (frame, segments) = (user.0, Segments::current());
        Registers {
            general: general(user).map(|register| *register),
            call_number: if user.is_in_call() { user.number() } else { NO_CALL },
            rip: frame.rip,
            cs: frame.cs,
            rflags: frame.rflags,
            rsp: frame.rsp,
            ss: frame.ss,
            fs_base: segments.fs_base,
            gs_base: segments.gs_base,
            selectors: [0; 4],
        }
    }

    /// As with sigreturn, the ring and the kernel's flags are not the tracer's to choose.
    pub fn change(
        &mut self,
        user: &mut UserContext,
        thread: &Context,
        new: Registers,
    ) -> Result<(), Errno> {
        let (fs_base, gs_base) = (new.fs_base, new.gs_base);
        if (fs_base, gs_base) != (self.fs_base, self.gs_base) {
            check_base(fs_base).and(check_base(gs_base)).map_err(|_| EIO)?;
            thread.segments.update(|old| Segments { fs_base, gs_base, ..old });
        }
        for (register, value) in general(user).into_iter().zip(new.general) {
            *register = value;
        }
        (user.0.error_code, user.0.rip, user.0.rsp) = (new.call_number, new.rip, new.rsp);
        user.set_flags(new.rflags);
        *self = Registers { fs_base, gs_base, ..Registers::of(user) };
        Ok(())
    }

    /// A word of `struct user`, which starts with these. The rest, such as the debug registers, is 0.
    pub fn word_at(&self, offset: u64) -> Option<u64> {
        let word = self.as_bytes().as_chunks().0.get(offset as usize / 8);
        let is_in_it = offset.is_multiple_of(8) && offset < USER_SIZE;
        is_in_it.then(|| word.map_or(0, |word| u64::from_le_bytes(*word)))
    }

    pub fn with_word_at(&self, offset: u64, word: u64) -> Option<Registers> {
        let mut new = self.clone();
        if self.word_at(offset)? != word {
            *new.as_mut_bytes().as_chunks_mut().0.get_mut(offset as usize / 8)? =
                word.to_le_bytes();
        }
        Some(new)
    }
}
