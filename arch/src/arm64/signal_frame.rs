//! The signal frame: the interrupted program's registers, saved on its own stack while a handler
//! runs. The kernel keeps nothing, so what comes back in sigreturn is EL0's word, and is checked.

use abi::errno::{EINVAL, Errno};
use core::mem::offset_of;
use linux_raw_sys::general::{SA_ONSTACK, SA_RESTORER, SA_SIGINFO};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{Context, UserContext, VDSO, fpu::FpuState};
use crate::signal::{Action, AltStack, SigInfo, SigSet};
use crate::uaccess::UserPtr;

// The frame is a siginfo_t, a ucontext_t, and at the end of that, room for a list of records.
const CONTEXT_AT: usize = 128;
const RECORDS_AT: usize = CONTEXT_AT + size_of::<Ucontext>();
const FRAME_SIZE: usize = RECORDS_AT + 4096;

/// A record starts with its kind and its size.
const VECTORS: [u32; 2] = [0x4650_8001, 528];
const SYNDROME: [u32; 2] = [0x4553_5201, 16];
const END: [u32; 2] = [0, 0];

#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Ucontext {
    flags: u64,
    link: u64,
    alt_stack: AltStack,
    mask: SigSet,
    unused: [u64; 16],
    fault_address: u64,
    x: [u64; 31],
    sp: u64,
    pc: u64,
    pstate: u64,
    padding: u64,
}

impl UserContext {
    /// Saves the registers on the program's stack, with the `mask` to go back to, and turns them into a
    /// call of the handler. `vdso` is where the process has that.
    pub fn enter_handler(
        &self,
        action: &Action,
        info: &SigInfo,
        mask: SigSet,
        alt_stack: AltStack,
        vdso: u64,
    ) -> Result<(), Errno> {
        let mut frame = self.0.get();
        let mut top = frame.sp;
        if action.has(SA_ONSTACK) && alt_stack.size != 0 && !alt_stack.is_in_use(top) {
            top = alt_stack.base.wrapping_add(alt_stack.size);
        }
        // Above the frame goes the pair that a function would save, so that a backtrace can get past it.
        let pair = UserPtr(top.wrapping_sub(16) & !15);
        let start = UserPtr(pair.0.wrapping_sub(FRAME_SIZE as u64));
        let [fault_address, syndrome] = Context::running().state.lock().last_fault;
        pair.write(&[frame.x[29], frame.x[30]])?;
        start.plus(CONTEXT_AT).write(&Ucontext {
            flags: 0,
            link: 0,
            alt_stack: alt_stack.as_saved(),
            mask,
            unused: [0; _],
            fault_address,
            x: frame.x,
            sp: frame.sp,
            pc: frame.pc,
            pstate: frame.pstate,
            padding: 0,
        })?;
        push_records(start.plus(RECORDS_AT), syndrome)?;
        if action.has(SA_SIGINFO) {
            start.write(&info.padded())?;
            (frame.x[1], frame.x[2]) = (start.0, start.plus(CONTEXT_AT).0);
        }

        // handler(number, &info, &context). A function returns to whatever is in X30.
        (frame.pc, frame.sp, frame.x[0]) = (action.handler, start.0, info.number as u64);
        frame.x[29] = pair.0;
        frame.x[30] =
            if action.has(SA_RESTORER) { action.restorer } else { vdso + sigreturn_offset() };
        self.0.set(frame);
        Ok(())
    }

    /// sigreturn. As on Linux, `mask` comes back even if the rest then can't.
    pub fn leave_handler(&self, mask: &mut SigSet) -> Result<AltStack, Errno> {
        let start = UserPtr(self.sp());
        if !start.0.is_multiple_of(16) {
            return Err(EINVAL);
        }
        let context: Ucontext = start.plus(CONTEXT_AT).read()?;
        *mask = context.mask;
        self.change(|frame| (frame.x, frame.sp, frame.pc) = (context.x, context.sp, context.pc));
        self.end_call();
        self.set_pstate(context.pstate)?;
        pop_records(start.plus(RECORDS_AT))?;
        Ok(context.alt_stack)
    }

    /// Where `leave_handler` would find the mask.
    pub fn saved_mask_address(&self) -> u64 {
        self.sp().wrapping_add((CONTEXT_AT + offset_of!(Ucontext, mask)) as u64)
    }
}

/// The vDSO's ELF header names that code as its entry point.
fn sigreturn_offset() -> u64 {
    u64::read_from_prefix(&VDSO[24..]).expect("it has a header").0
}

fn push_records(first: UserPtr, syndrome: u64) -> Result<(), Errno> {
    let (state, next) = (FpuState::current(), first.plus(VECTORS[1] as usize));
    first.write(&[VECTORS, state.status_and_control])?;
    first.plus(16).write(&state.vectors)?;
    let kind = if syndrome == 0 { END } else { SYNDROME };
    next.write(&[kind, zerocopy::transmute!(syndrome), END])
}

fn pop_records(first: UserPtr) -> Result<(), Errno> {
    let (mut offset, mut vectors) = (0, None);
    loop {
        let header @ [kind, size]: [u32; 2] = first.plus(offset).read()?;
        match header {
            END => break,
            VECTORS if vectors.is_none() => vectors = Some(first.plus(offset)),
            _ if kind == SYNDROME[0] && size > 0 && size.is_multiple_of(16) => {}
            _ => return Err(EINVAL),
        }
        offset += size as usize;
        if RECORDS_AT + offset >= FRAME_SIZE {
            return Err(EINVAL);
        }
    }
    let (record, mut state) = (vectors.ok_or(EINVAL)?, FpuState::new_zeroed());
    state.status_and_control = record.plus(8).read()?;
    record.plus(16).read_bytes(state.vectors.as_mut_bytes())?;
    state.load();
    Ok(())
}
