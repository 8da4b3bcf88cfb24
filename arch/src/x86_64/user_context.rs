//! A program's registers, while it is in the kernel. The stub will load them back from here, so changing
//! them changes what the program sees next.
//!
//! The frame inside is private. Nothing here sets CS, SS or a privileged flag, so whatever the kernel
//! does with one of these, it leads back to ring 3.

use abi::errno::ENOSYS;
use abi::x86_64::{TrapFrame, vector};
use core::cell::Cell;
use x86_64::{VirtAddr, registers::rflags::RFlags};

use super::{CALL_LENGTH, Context, exception, fpu, gdt, tls::Segments};
use crate::signal::SigInfo;

/// The flags that ring 3 could set by itself: not IF, and not the I/O privilege level.
const USER_FLAGS: u64 = 0x5_0dd5;
/// In a frame's `error_code`: there is no system call here to restart.
pub(super) const NO_CALL: u64 = u64::MAX;

/// The trap frame, which is `self.0` below. It is a `Cell`, and is passed as `&UserContext`, because another thread may read it while this one sleeps.
#[derive(Clone)]
#[repr(transparent)]
pub struct UserContext(pub(super) Cell<TrapFrame>);

impl UserContext {
    /// The frame from which a new program "returns" to its first instruction.
    pub fn new(pc: u64, sp: u64) -> UserContext {
        UserContext(Cell::new(TrapFrame {
            rip: pc,
            rsp: sp,
            cs: gdt::USER_CODE as u64,
            ss: gdt::USER_DATA as u64,
            rflags: RFlags::INTERRUPT_FLAG.bits() | 2, // bit 1 is always set
            ..TrapFrame::default()
        }))
    }

    pub(super) fn of(frame: &Cell<TrapFrame>) -> &UserContext {
        assert!(frame.get().is_from_ring3());
        // SAFETY: the two types have one layout.
        unsafe { &*(&raw const *frame).cast() }
    }

    /// A copy of the frame.
    pub(super) fn frame(&self) -> TrapFrame {
        self.0.get()
    }

    /// Changes some fields of the frame, as in `change(|frame| frame.rax = 0)`.
    pub(super) fn change(&self, change: impl FnOnce(&mut TrapFrame)) {
        let mut frame = self.0.get();
        change(&mut frame);
        self.0.set(frame);
    }

    pub fn copy_from(&self, other: &UserContext) {
        self.0.set(other.frame());
    }

    /// A new thread is not being stepped, even if the one that made it is.
    pub(crate) fn for_new_thread(&self) -> UserContext {
        UserContext(Cell::new(TrapFrame {
            rflags: self.frame().rflags & !RFlags::TRAP_FLAG.bits(),
            ..self.frame()
        }))
    }

    /// For execve. Not all of the old program's registers are in the frame.
    pub fn start_program(&self, pc: u64, sp: u64) {
        // The call is not over yet, and a tracer can still ask which it is.
        let TrapFrame { vector, error_code, .. } = self.frame();
        self.0.set(TrapFrame { vector, error_code, ..UserContext::new(pc, sp).frame() });
        fpu::reset();
        Segments::default().load();
    }

    /// The number of the call that the program made. It was in RAX, and the stub has put a copy here, since the result
    /// will overwrite RAX.
    pub fn number(&self) -> u64 {
        self.frame().error_code
    }

    pub fn arguments(&self) -> [u64; 6] {
        self.frame().arguments()
    }

    pub fn result(&self) -> u64 {
        self.frame().rax
    }

    pub fn set_result(&self, result: u64) {
        self.change(|frame| frame.rax = result);
    }

    /// Did the program come in by a call, which could still be run again?
    pub fn is_in_call(&self) -> bool {
        self.frame().vector == vector::SYSTEM_CALL && self.frame().error_code != NO_CALL
    }

    pub fn end_call(&self) {
        self.change(|frame| frame.error_code = NO_CALL);
    }

    /// A tracer is about to see the call. It tells this stop from the one at the end by the ENOSYS.
    pub fn announce_call(&self) {
        self.change(|frame| frame.rax = ENOSYS.to_register());
    }

    /// Winds the program back, so that its next instruction makes call `number`.
    pub fn restart_call(&self, number: u64) {
        self.change(|frame| frame.rax = number);
        self.set_pc(self.pc().wrapping_sub(CALL_LENGTH));
        self.end_call();
    }

    /// This machine's debuggers see a call that was cut short just as it is.
    pub fn stop_at_signal(&self, stop: impl FnOnce()) {
        stop()
    }

    /// The program counter.
    pub fn pc(&self) -> u64 {
        self.frame().rip
    }

    pub fn set_pc(&self, pc: u64) {
        self.change(|frame| frame.rip = pc);
    }

    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.frame().rsp
    }

    pub fn set_sp(&self, sp: u64) {
        self.change(|frame| frame.rsp = sp);
    }

    /// Takes the flags that are the program's to choose, and keeps the rest.
    pub(super) fn set_flags(&self, rflags: u64) {
        self.change(|frame| frame.rflags = frame.rflags & !USER_FLAGS | rflags & USER_FLAGS);
    }

    /// For a debugger: the program will trap after each instruction.
    pub fn set_stepping(&self, is_stepping: bool) {
        let mut flags = RFlags::from_bits_retain(self.frame().rflags);
        flags.set(RFlags::TRAP_FLAG, is_stepping);
        self.change(|frame| frame.rflags = flags.bits());
    }

    pub fn is_stepping(&self) -> bool {
        self.frame().rflags & RFlags::TRAP_FLAG.bits() != 0
    }

    /// Did it get through its one instruction, before it came back?
    pub fn has_stepped(&self) -> bool {
        self.frame().vector == vector::DEBUG
    }

    pub(super) fn can_return(&self) -> bool {
        VirtAddr::try_new(self.frame().rip).is_ok()
    }

    /// A program can ask for any RIP, through sigaction, sigreturn or an ELF header. With one that is
    /// not canonical, `iretq` itself would fault, in ring 0. So the fault is charged to the program first.
    pub fn check_pc(&self) -> Result<(), SigInfo> {
        if self.can_return() { Ok(()) } else { Err(self.general_protection()) }
    }

    pub(super) fn general_protection(&self) -> SigInfo {
        Context::running().state.lock().last_fault = [0, vector::GENERAL_PROTECTION, 0];
        exception::signal_for(&TrapFrame { vector: vector::GENERAL_PROTECTION, ..self.frame() })
    }

    /// The exception that brought the program here has become this signal. Its handler gets the details.
    pub fn note_fault(&self, info: &SigInfo) {
        let cr2 = if self.frame().vector == vector::PAGE_FAULT { info.address() } else { 0 };
        Context::running().state.lock().last_fault =
            [self.frame().error_code, self.frame().vector, cr2];
    }
}
