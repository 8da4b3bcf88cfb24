//! A stopped thread's registers, as ptrace shows them: in numbered sets.

use abi::errno::{EINVAL, EIO, Errno};
use alloc::vec::Vec;
use linux_raw_sys::elf_uapi::{NT_ARM_SYSTEM_CALL, NT_ARM_TLS, NT_PRFPREG, NT_PRSTATUS};
use zerocopy::{FromBytes, IntoBytes};

use super::{Context, UserContext, user_context::NO_CALL};
use crate::uaccess::UserPtr;

pub fn get(user: &UserContext, thread: &Context, set: u32) -> Result<Vec<u8>, Errno> {
    let (frame, state) = (user.frame(), thread.state.lock());
    let number = if user.is_in_call() { user.number() } else { NO_CALL };
    Ok(match set {
        NT_PRSTATUS => [frame.x.as_bytes(), [frame.sp, frame.pc, frame.pstate].as_bytes()].concat(),
        NT_PRFPREG => state.fpu.as_bytes().to_vec(),
        NT_ARM_TLS => state.tls.as_bytes().to_vec(),
        NT_ARM_SYSTEM_CALL => (number as i32).as_bytes().to_vec(),
        _ => return Err(EINVAL),
    })
}

/// As with sigreturn, the level and the masks are not the tracer's to choose.
pub fn set(user: &UserContext, thread: &Context, set: u32, bytes: &[u8]) -> Result<(), Errno> {
    match set {
        NT_PRSTATUS => {
            let ([x @ .., sp, pc, pstate], new): ([u64; 34], _) = (parse(bytes)?, user.clone());
            new.change(|frame| (frame.x, frame.sp, frame.pc) = (x, sp, pc));
            new.set_pstate(pstate)?;
            user.copy_from(&new);
        }
        NT_PRFPREG => thread.state.lock().fpu = parse(bytes)?,
        NT_ARM_TLS => thread.state.lock().tls = parse(bytes)?,
        NT_ARM_SYSTEM_CALL => {
            let number = parse::<i32>(bytes)? as u64;
            user.change(|frame| frame.number = number)
        }
        _ => return Err(EINVAL),
    }
    Ok(())
}

fn parse<T: FromBytes>(bytes: &[u8]) -> Result<T, Errno> {
    T::read_from_bytes(bytes).map_err(|_| EINVAL)
}

/// This machine came after the sets did, so Linux gave it no other way.
pub fn older_request(
    _: &UserContext,
    _: &Context,
    _: u32,
    _: u64,
    _: UserPtr,
) -> Result<(), Errno> {
    Err(EIO)
}
