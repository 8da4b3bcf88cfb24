//! The signal frame: the interrupted program's registers, saved on its own stack while a handler
//! runs. The kernel keeps nothing, so what comes back in sigreturn is ring 3's word, and is checked.

use abi::errno::{EFAULT, Errno};
use abi::x86_64::TrapFrame;
use core::mem::offset_of;
use linux_raw_sys::general::{SA_ONSTACK, SA_RESTORER};
use x86_64::registers::rflags::RFlags;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Context, UserContext, fpu, gdt};
use crate::signal::{Action, AltStack, SigInfo, SigSet};
use crate::uaccess::UserPtr;

/// A function may keep data this far below RSP without moving it.
const RED_ZONE: u64 = 128;
/// These mark the start and the end of the vector state, for programs that look inside.
const XSTATE_MAGIC: [u32; 2] = [0x4650_5853, 0x4650_5845];

#[repr(C)]
#[derive(IntoBytes, Immutable)]
struct SignalFrame {
    return_address: u64,
    context: Ucontext,
    info: [u64; 16],
}

/// `ucontext_t`, as far as the kernel uses it.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Ucontext {
    flags: u64,
    link: u64,
    alt_stack: AltStack,
    registers: [u64; 17],
    rflags: u64,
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
#[rustfmt::skip]
fn registers(f: &mut TrapFrame) -> [&mut u64; 17] {
    [
        &mut f.r8, &mut f.r9, &mut f.r10, &mut f.r11, &mut f.r12, &mut f.r13, &mut f.r14, &mut f.r15,
        &mut f.rdi, &mut f.rsi, &mut f.rbp, &mut f.rbx, &mut f.rdx, &mut f.rax, &mut f.rcx, &mut f.rsp,
        &mut f.rip,
    ]
}

impl UserContext {
    /// Saves the registers on the program's stack, with the `mask` to go back to, and turns them into a
    /// call of the handler.
    pub fn enter_handler(
        &self,
        action: &Action,
        info: &SigInfo,
        mask: SigSet,
        alt_stack: AltStack,
        _vdso: u64,
    ) -> Result<(), Errno> {
        let mut frame = self.0.get();
        let mut top = frame.rsp.wrapping_sub(RED_ZONE);
        if action.has(SA_ONSTACK) && alt_stack.size != 0 && !alt_stack.is_in_use(top) {
            top = alt_stack.base.wrapping_add(alt_stack.size);
        }
        let fpu_address = top.wrapping_sub(fpu::SIZE as u64 + 4) & !63;
        // Just after a `call`, RSP is 8 short of a multiple of 16.
        let address =
            (fpu_address.wrapping_sub(size_of::<SignalFrame>() as u64) & !15).wrapping_sub(8);
        if !action.has(SA_RESTORER) || (alt_stack.holds(top) && !alt_stack.holds(address)) {
            return Err(EFAULT);
        }

        push_vector_registers(UserPtr(fpu_address))?;
        let [error_code, vector, cr2] = Context::running().state.lock().last_fault;
        let context = Ucontext {
            flags: 6 | (fpu::features() != 0) as u64, // SS is saved and restored; there is vector state
            link: 0,
            alt_stack: alt_stack.as_saved(),
            registers: registers(&mut frame).map(|register| *register),
            rflags: frame.rflags,
            segments: [frame.cs as u16, 0, 0, frame.ss as u16],
            error_code,
            vector,
            old_mask: mask,
            cr2,
            fpu_address,
            reserved: [0; 8],
            mask,
        };
        let return_address = action.restorer;
        UserPtr(address).write(&SignalFrame { return_address, context, info: info.padded() })?;

        // handler(number, &info, &context), starting from the state that the C convention promises.
        frame.rip = action.handler;
        frame.rsp = address;
        frame.rdi = info.number as u64;
        frame.rsi = address + offset_of!(SignalFrame, info) as u64;
        frame.rdx = address + offset_of!(SignalFrame, context) as u64;
        frame.rax = 0;
        frame.rflags &= !(RFlags::DIRECTION_FLAG | RFlags::TRAP_FLAG | RFlags::RESUME_FLAG).bits();
        self.0.set(frame);
        fpu::reset();
        Ok(())
    }

    /// sigreturn. The handler's `ret` has popped the return address, so RSP points at the context. As on
    /// Linux, `mask` comes back even if the vector registers then can't.
    pub fn leave_handler(&self, mask: &mut SigSet) -> Result<AltStack, Errno> {
        let context: Ucontext = UserPtr(self.sp()).read()?;
        let mut frame = self.0.get();
        // CS and SS are only checked. Taking them from the context would let a program choose its ring.
        for (register, saved) in registers(&mut frame).into_iter().zip(context.registers) {
            *register = saved;
        }
        self.0.set(frame);
        self.set_flags(context.rflags);
        self.end_call();
        *mask = context.mask;
        match context.fpu_address {
            0 => fpu::reset(),
            address => fpu::load_from_user(UserPtr(address)).inspect_err(|_| fpu::reset())?,
        }
        check_segments(context.segments, context.flags)?;
        Ok(context.alt_stack)
    }

    /// Where `leave_handler` would find the mask.
    pub fn saved_mask_address(&self) -> u64 {
        self.sp().wrapping_add(offset_of!(Ucontext, mask) as u64)
    }
}

/// Linux forces the two selectors to ring 3 and loads them, so with any but the usual ones `iretq` faults. It
/// replaces a bad SS instead, if the context's flags do not ask for SS to be restored.
fn check_segments([cs, _, _, ss]: [u16; 4], flags: u64) -> Result<(), Errno> {
    const RESTORES_SS: u64 = 4;
    let is_usual =
        cs | 3 == gdt::USER_CODE && (ss | 3 == gdt::USER_DATA || flags & RESTORES_SS == 0);
    if is_usual { Ok(()) } else { Err(EFAULT) }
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
