//! The signal frame: the interrupted program's registers, saved on its own stack while a handler
//! runs. The kernel keeps nothing, so what comes back in sigreturn is ring 3's word, and is checked.

use abi::errno::{EFAULT, EINVAL, ENOMEM, EPERM, Errno};
use abi::frame::TrapFrame;
use linux_raw_sys::general::*;
use x86_64::registers::rflags::RFlags;

use super::{Action, AltStack, NO_CALL, SigInfo, SigSet, set_mask};
use crate::arch::uaccess::UserPtr;
use crate::arch::{entry::USER_FLAGS, fpu};
use crate::process::Thread;

/// A function may keep data this far below RSP without moving it.
const RED_ZONE: u64 = 128;
/// These mark the start and the end of the vector state, for programs that look inside.
const XSTATE_MAGIC: [u32; 2] = [0x4650_5853, 0x4650_5845];
pub const MASK_OFFSET: u64 = core::mem::offset_of!(UserContext, mask) as u64;

#[repr(C)]
pub struct SignalFrame {
    return_address: u64,
    context: UserContext,
    info: [u64; 16],
}

/// `ucontext_t`, as far as the kernel uses it.
#[repr(C)]
pub struct UserContext {
    flags: u64,
    link: u64,
    alt_stack: AltStack,
    registers: [u64; 18],
    /// CS, GS, FS and SS.
    segments: [u16; 4],
    error_code: u64,
    vector: u64,
    old_mask: SigSet,
    cr2: u64,
    fpu_address: u64,
    reserved: [u64; 8],
    mask: SigSet,
}

/// In the order that `ucontext_t` has them.
fn registers(f: &mut TrapFrame) -> [&mut u64; 18] {
    let TrapFrame {
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rdi,
        rsi,
        rbp,
        rbx,
        rdx,
        rax,
        rcx,
        rsp,
        rip,
        rflags,
        ..
    } = f;
    [r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags]
}

/// Saves `frame` on the program's stack, and turns it into a call of the handler.
pub fn push(
    thread: &Thread,
    frame: &mut TrapFrame,
    info: &SigInfo,
    action: Action,
) -> Result<(), Errno> {
    let alt_stack = thread.signals.alt_stack.get();
    let mut top = frame.rsp.wrapping_sub(RED_ZONE);
    if action.has(SA_ONSTACK) && alt_stack.size != 0 && !alt_stack.is_in_use(top) {
        top = alt_stack.base.wrapping_add(alt_stack.size);
    }
    let fpu_address = top.wrapping_sub(fpu::SIZE as u64 + 4) & !63;
    // Just after a `call`, RSP is 8 short of a multiple of 16.
    let address = (fpu_address.wrapping_sub(size_of::<SignalFrame>() as u64) & !15).wrapping_sub(8);
    if !action.has(SA_RESTORER) || (alt_stack.holds(top) && !alt_stack.holds(address)) {
        return Err(EFAULT);
    }

    push_vector_registers(UserPtr(fpu_address))?;

    let mask = thread.signals.saved_mask.get().unwrap_or(thread.signals.blocked());
    let [error_code, vector, cr2] = thread.signals.last_fault.get();
    let context = UserContext {
        flags: 6 | (fpu::features() != 0) as u64, // SS is saved and restored; there is vector state
        link: 0,
        alt_stack: AltStack {
            flags: if alt_stack.size == 0 { SS_DISABLE } else { alt_stack.flags },
            ..alt_stack
        },
        registers: registers(frame).map(|register| *register),
        segments: [frame.cs as u16, 0, 0, frame.ss as u16],
        error_code,
        vector,
        old_mask: mask,
        cr2,
        fpu_address,
        reserved: [0; 8],
        mask,
    };
    UserPtr(address).write(&SignalFrame {
        return_address: action.restorer,
        context,
        info: info.padded(),
    })?;

    if alt_stack.flags & SS_AUTODISARM != 0 {
        thread.signals.alt_stack.take();
    }
    // handler(number, &info, &context), starting from the state that the C convention promises.
    frame.rip = action.handler;
    frame.rsp = address;
    frame.rdi = info.number as u64;
    frame.rsi = address + core::mem::offset_of!(SignalFrame, info) as u64;
    frame.rdx = address + core::mem::offset_of!(SignalFrame, context) as u64;
    frame.rax = 0;
    frame.rflags &= !(RFlags::DIRECTION_FLAG | RFlags::TRAP_FLAG | RFlags::RESUME_FLAG).bits();
    fpu::reset();
    Ok(())
}

fn push_vector_registers(area: UserPtr) -> Result<(), Errno> {
    let mut notes = [0u64; 14];
    if fpu::features() != 0 {
        notes[..3].copy_from_slice(&[
            (fpu::SIZE as u64 + 4) << 32 | XSTATE_MAGIC[0] as u64,
            fpu::features(),
            fpu::SIZE as u64,
        ]);
    }
    area.plus(fpu::SOFTWARE_OFFSET).write(&notes)?;
    fpu::save_to_user(area)?;
    area.plus(fpu::SIZE).write(&XSTATE_MAGIC[1])
}

/// sigreturn. The handler's `ret` has popped the return address, so RSP points at the context.
pub fn pop(thread: &Thread, frame: &mut TrapFrame) -> Result<(), Errno> {
    let context: UserContext = UserPtr(frame.rsp).read()?;

    // CS and SS are not taken from the context at all: that would let a program choose its ring.
    let kernels_flags = frame.rflags & !USER_FLAGS;
    for (register, saved) in registers(frame).into_iter().zip(context.registers) {
        *register = saved;
    }
    frame.rflags = frame.rflags & USER_FLAGS | kernels_flags;
    frame.error_code = NO_CALL;
    set_mask(thread, context.mask);
    match context.fpu_address {
        0 => fpu::reset(),
        address => fpu::load_from_user(UserPtr(address)).inspect_err(|_| fpu::reset())?,
    }
    _ = set_alt_stack(thread, context.alt_stack, frame.rsp);
    Ok(())
}

pub fn set_alt_stack(thread: &Thread, new: AltStack, rsp: u64) -> Result<(), Errno> {
    if thread.signals.alt_stack.get().is_in_use(rsp) {
        return Err(EPERM);
    }
    thread.signals.alt_stack.set(match new.flags & !SS_AUTODISARM {
        SS_DISABLE => AltStack::default(),
        0 | SS_ONSTACK if new.size < MINSIGSTKSZ as u64 => return Err(ENOMEM),
        0 | SS_ONSTACK => AltStack { flags: new.flags & SS_AUTODISARM, padding: 0, ..new },
        _ => return Err(EINVAL),
    });
    Ok(())
}

impl AltStack {
    fn holds(&self, rsp: u64) -> bool {
        rsp > self.base && rsp - self.base <= self.size
    }

    pub fn is_in_use(&self, rsp: u64) -> bool {
        self.flags & SS_AUTODISARM == 0 && self.holds(rsp)
    }
}
