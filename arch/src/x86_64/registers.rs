//! A stopped thread's registers, as ptrace shows them.

use abi::errno::{EINVAL, EIO, Errno};
use abi::x86_64::TrapFrame;
use alloc::vec::Vec;
use linux_raw_sys::elf_uapi::{NT_PRFPREG, NT_PRSTATUS};
use linux_raw_sys::ptrace::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::tls::{Segments, check_base};
use super::user_context::NO_CALL;
use super::{Context, UserContext};
use crate::uaccess::UserPtr;

/// Of `struct user`, which starts with the general registers. The rest, such as the debug registers, is 0.
const USER_SIZE: u64 = 912;

/// `struct user_regs_struct`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Registers {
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
fn general(f: &mut TrapFrame) -> [&mut u64; 15] {
    [
        &mut f.r15, &mut f.r14, &mut f.r13, &mut f.r12, &mut f.rbp, &mut f.rbx, &mut f.r11, &mut f.r10,
        &mut f.r9, &mut f.r8, &mut f.rax, &mut f.rcx, &mut f.rdx, &mut f.rsi, &mut f.rdi,
    ]
}

pub fn get(user: &UserContext, thread: &Context, set: u32) -> Result<Vec<u8>, Errno> {
    let (frame, state) = (user.frame(), thread.state.lock());
    match set {
        NT_PRSTATUS => Ok(Registers {
            general: general(&mut user.frame()).map(|register| *register),
            call_number: if user.is_in_call() { user.number() } else { NO_CALL },
            rip: frame.rip,
            cs: frame.cs,
            rflags: frame.rflags,
            rsp: frame.rsp,
            ss: frame.ss,
            fs_base: state.segments.fs_base,
            gs_base: state.segments.gs_base,
            selectors: [0; 4],
        }
        .as_bytes()
        .to_vec()),
        NT_PRFPREG => Ok(state.fpu.for_tracer().to_vec()),
        _ => Err(EINVAL),
    }
}

/// As with sigreturn, the ring and the kernel's flags are not the tracer's to choose.
pub fn set(user: &UserContext, thread: &Context, set: u32, bytes: &[u8]) -> Result<(), Errno> {
    let mut state = thread.state.lock();
    if set == NT_PRFPREG {
        return state.fpu.set_by_tracer(bytes.try_into().map_err(|_| EINVAL)?);
    }
    let new = Registers::read_from_bytes(bytes).map_err(|_| EINVAL)?;
    let mut frame = user.frame();
    if (new.cs as u16, new.ss as u16) != (frame.cs as u16, frame.ss as u16) {
        return Err(EIO);
    }
    let (fs_base, gs_base) = (new.fs_base, new.gs_base);
    if (fs_base, gs_base) != (state.segments.fs_base, state.segments.gs_base) {
        check_base(fs_base).and(check_base(gs_base)).map_err(|_| EIO)?;
        state.segments = Segments { fs_base, gs_base, ..state.segments };
    }
    for (register, value) in general(&mut frame).into_iter().zip(new.general) {
        *register = value;
    }
    (frame.error_code, frame.rip, frame.rsp) = (new.call_number, new.rip, new.rsp);
    user.0.set(frame);
    user.set_flags(new.rflags);
    Ok(())
}

/// The requests from before there were numbered sets, which newer machines don't have.
pub fn older_request(
    user: &UserContext,
    thread: &Context,
    request: u32,
    offset: u64,
    data: UserPtr,
) -> Result<(), Errno> {
    let is_for_vectors = matches!(request, PTRACE_GETFPREGS | PTRACE_SETFPREGS);
    let which = if is_for_vectors { NT_PRFPREG } else { NT_PRSTATUS };
    let mut bytes = get(user, thread, which)?;
    let word = bytes.as_chunks_mut::<8>().0.get_mut(offset as usize / 8);
    match request {
        PTRACE_GETREGS | PTRACE_GETFPREGS => return data.write_bytes(&bytes),
        PTRACE_SETREGS | PTRACE_SETFPREGS => data.read_bytes(&mut bytes)?,
        _ if !offset.is_multiple_of(8) || offset >= USER_SIZE => return Err(EIO),
        PTRACE_PEEKUSR => return data.write(&word.map_or([0; 8], |word| *word)),
        PTRACE_POKEUSR if word.is_none() && data.is_null() => {}
        PTRACE_POKEUSR => *word.ok_or(EIO)? = data.0.to_le_bytes(),
        _ => return Err(EIO),
    }
    set(user, thread, which, &bytes)
}
