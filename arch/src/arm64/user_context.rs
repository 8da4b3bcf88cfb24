//! A program's registers, while it is in the kernel. entry.s will load them back from here, so changing
//! them changes what the program sees next.
//!
//! The frame inside is private. Nothing here sets PSTATE's level or its masks, so whatever the kernel does
//! with one of these, it leads back to EL0.

use abi::arm64::{TrapFrame, class, pstate};
use abi::errno::{EINVAL, ENOSYS, Errno};
use core::cell::Cell;
use linux_raw_sys::general::{SIGILL, SIGTRAP};

use super::{CALL_LENGTH, Context, USER_END, exception, fpu, switch};
use crate::signal::SigInfo;

/// The bits of PSTATE that name the level, 32-bit mode, and which exceptions are masked.
const PRIVILEGED: u64 = 0x3df;
/// SSBS and DIT, with which a program gives up speed to leak less through timing.
const SPECULATION: u64 = 1 << 12 | 1 << 24;
/// In a frame's `number`: there is no system call here to restart.
pub(super) const NO_CALL: u64 = u64::MAX;

/// The trap frame, which is `self.0` below. It is a `Cell`, and is passed as `&UserContext`, because another thread may read it while this one sleeps.
#[derive(Clone)]
#[repr(transparent)]
pub struct UserContext(pub(super) Cell<TrapFrame>);

impl UserContext {
    /// The frame from which a new program "returns" to its first instruction. A PSTATE of 0 is EL0,
    /// with interrupts on.
    pub fn new(pc: u64, sp: u64) -> UserContext {
        UserContext(Cell::new(TrapFrame { pc, sp, ..TrapFrame::default() }))
    }

    pub(super) fn of(frame: &Cell<TrapFrame>) -> &UserContext {
        assert!(frame.get().pstate & PRIVILEGED == 0, "the frame's pstate is not a program's");
        // SAFETY: the two types have one layout.
        unsafe { &*(&raw const *frame).cast() }
    }

    /// A copy of the frame.
    pub(super) fn frame(&self) -> TrapFrame {
        self.0.get()
    }

    /// Changes some fields of the frame, as in `change(|frame| frame.pc = 0)`.
    pub(super) fn change(&self, change: impl FnOnce(&mut TrapFrame)) {
        let mut frame = self.0.get();
        change(&mut frame);
        self.0.set(frame);
    }

    pub fn copy_from(&self, other: &UserContext) {
        self.0.set(other.frame());
    }

    pub(crate) fn for_new_thread(&self) -> UserContext {
        self.clone()
    }

    /// For execve. Not all of the old program's registers are in the frame.
    pub fn start_program(&self, pc: u64, sp: u64) {
        // The call is not over yet, and a tracer can still ask which it is.
        let TrapFrame { esr, number, .. } = self.frame();
        self.0.set(TrapFrame { esr, number, ..UserContext::new(pc, sp).frame() });
        fpu::reset();
        switch::set_tls(0);
    }

    /// The number of the call that the program made.
    pub fn number(&self) -> u64 {
        self.frame().number
    }

    /// Until the call has its result.
    pub fn arguments(&self) -> [u64; 6] {
        self.frame().arguments()
    }

    pub fn result(&self) -> u64 {
        self.frame().x[0]
    }

    pub fn set_result(&self, result: u64) {
        self.change(|frame| frame.x[0] = result);
    }

    /// Did the program come in by a call, which could still be run again?
    pub fn is_in_call(&self) -> bool {
        self.frame().class() == class::SYSTEM_CALL && self.frame().number != NO_CALL
    }

    pub fn end_call(&self) {
        self.change(|frame| frame.number = NO_CALL);
    }

    /// A tracer is about to see the call. One numbered -1 is skipped, so it needs its answer now.
    pub fn announce_call(&self) {
        if self.number() as i32 == -1 {
            self.set_result(ENOSYS.to_register());
        }
    }

    /// Winds the program back, so that its next instruction makes call `number`.
    pub fn restart_call(&self, number: u64) {
        self.change(|frame| (frame.x[8], frame.x[0]) = (number, frame.old_x0));
        self.change(|frame| frame.pc = frame.pc.wrapping_sub(CALL_LENGTH));
        self.end_call();
    }

    /// At a signal, this machine's debuggers expect a call that was cut short to be wound back already.
    /// It can still fail with EINTR afterwards, unless the debugger has moved the program elsewhere.
    pub fn stop_at_signal(&self, stop: impl FnOnce()) {
        let (number, result, after_call) = (self.number(), self.result(), self.pc());
        if !self.is_in_call() || !Errno::from_register(result).is_some_and(Errno::is_restart) {
            return stop();
        }
        self.restart_call(number);
        stop();
        if self.pc().wrapping_add(CALL_LENGTH) == after_call {
            self.change(|frame| (frame.number, frame.old_x0) = (frame.x[8], frame.x[0]));
            self.change(|frame| (frame.x[0], frame.pc) = (result, after_call));
        }
    }

    /// The program counter.
    pub fn pc(&self) -> u64 {
        self.frame().pc
    }

    pub fn set_pc(&self, pc: u64) {
        self.change(|frame| frame.pc = pc);
    }

    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.frame().sp
    }

    pub fn set_sp(&self, sp: u64) {
        self.change(|frame| frame.sp = sp);
    }

    /// Takes only the bits that a program could set itself. Asking for another level, or for interrupts
    /// to be off, is refused.
    pub(super) fn set_pstate(&self, wanted: u64) -> Result<(), Errno> {
        self.change(|frame| {
            frame.pstate = frame.pstate & pstate::STEP | wanted & (pstate::CONDITIONS | SPECULATION)
        });
        if wanted & PRIVILEGED == 0 { Ok(()) } else { Err(EINVAL) }
    }

    /// For a debugger: the running thread will trap after its next instruction.
    pub fn set_stepping(&self, is_stepping: bool) {
        switch::set_stepping(is_stepping);
        self.change(|frame| {
            frame.pstate = frame.pstate & !pstate::STEP | if is_stepping { pstate::STEP } else { 0 }
        });
    }

    pub fn is_stepping(&self) -> bool {
        switch::is_stepping()
    }

    /// Did it get through its one instruction, before it came back? An interrupt can come between that
    /// and the trap.
    pub fn has_stepped(&self) -> bool {
        self.frame().class() == class::STEP
            || (self.frame().is_interrupt() && self.frame().pstate & pstate::STEP == 0)
    }

    /// Unlike x86's, this CPU returns to any address, and only then faults: at EL0, where that is harmless.
    pub fn check_pc(&self) -> Result<(), SigInfo> {
        Ok(())
    }

    /// The exception that brought the program here has become this signal. Its handler gets the details.
    pub fn note_fault(&self, info: &SigInfo) {
        const ABSENT: u64 = 4;
        const KIND_OF_ACCESS: u64 = 0xfe00_0140;
        Context::running().state.lock().last_fault = match exception::page_fault(&self.frame()) {
            // The true syndrome would tell the program which of the kernel's pages are mapped.
            Some((address @ USER_END.., _)) => {
                [address, self.frame().esr & KIND_OF_ACCESS | ABSENT]
            }
            Some((address, _)) => [address, self.frame().esr],
            None if matches!(info.number, SIGILL | SIGTRAP) => [0, 0],
            None => [0, self.frame().esr],
        };
    }
}
