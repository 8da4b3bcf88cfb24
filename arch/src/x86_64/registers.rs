//! A stopped thread's registers, as ptrace shows them.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::user_context::NO_CALL;
use super::{UserContext, tls::Segments};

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
    pub fn change(&mut self, user: &mut UserContext, new: Registers) {
        for (register, value) in general(user).into_iter().zip(new.general) {
            *register = value;
        }
        (user.0.error_code, user.0.rip, user.0.rsp) = (new.call_number, new.rip, new.rsp);
        user.set_flags(new.rflags);
        *self = Registers { fs_base: self.fs_base, gs_base: self.gs_base, ..Registers::of(user) };
    }
}
