//! Acting on signals, on the way back to ring 3.

use abi::errno::{EINTR, ERESTART_RESTARTBLOCK, ERESTARTNOHAND, ERESTARTSYS, Errno};
use abi::frame::{TrapFrame, vector};
use alloc::boxed::Box;
use linux_raw_sys::general::*;

use super::{Action, DEFAULT, SigInfo, SigSet, bit, force, frame, send, set_mask};
use crate::linux::{ptrace, rseq};
use crate::process::{Thread, current, exit, scheduler};
use crate::trace;

/// In a frame's `error_code`: there is no system call here to restart.
pub const NO_CALL: u64 = u64::MAX;
const SYSCALL_LENGTH: u64 = 2;

/// The rest of a call that a signal cut short.
pub type Restart = Box<dyn FnOnce() -> Result<u64, Errno>>;

/// For a call with a timeout. Running it again would start the timeout again, so it leaves `rest` instead.
pub fn restart_with(rest: impl FnOnce() -> Result<u64, Errno> + 'static) -> Result<u64, Errno> {
    *current().restart.lock() = Some(Box::new(rest));
    Err(ERESTART_RESTARTBLOCK)
}

#[inline(always)]
pub fn deliver(thread: &Thread, frame: &mut TrapFrame) {
    if thread.tracee.is_traced() {
        ptrace::before_return(thread, frame);
    }
    wait_while_stopped(thread);
    if thread.signals.alerted.get() {
        act_on_all(thread, frame);
    }
    finish_interrupted_call(frame, None);
    super::restore_mask(thread);
}

#[inline(never)]
fn act_on_all(thread: &Thread, frame: &mut TrapFrame) {
    while thread.dying.get().is_none()
        && let Some(info) = take(thread, !thread.signals.blocked())
    {
        let info = if thread.tracee.is_traced() {
            ptrace::filter_signal(thread, frame, info)
        } else {
            Some(info)
        };
        info.iter().for_each(|info| act_on(thread, frame, info));
    }
    thread.signals.alerted.set(false);
}

#[inline(always)]
pub fn take(thread: &Thread, wanted: SigSet) -> Option<SigInfo> {
    let own = thread.signals.pending.lock().take(wanted);
    own.or_else(|| thread.process.signals.pending.lock().take(wanted))
}

#[inline(always)]
pub fn wait_while_stopped(thread: &Thread) {
    while thread.process.signals.is_stopped.get() && thread.dying.get().is_none() {
        scheduler::block();
    }
}

fn act_on(thread: &Thread, frame: &mut TrapFrame, info: &SigInfo) {
    let (process, number) = (&thread.process, info.number);
    let action = process.signals.action(number);
    trace::signal(info, action.handler);
    if action.stops(number) && thread.tracee.is_traced() {
        ptrace::stop_by_signal(thread, frame, number);
        wait_while_stopped(thread);
    } else if action.stops(number) {
        send::stop(process, number);
        wait_while_stopped(thread);
    } else if action.ignores(number) {
        // It got this far because it was blocked, or for a tracer to see.
    } else if action.handler == DEFAULT {
        trace::death(frame, info);
        exit::end_process(process, number);
    } else {
        run_handler(thread, frame, info, action);
    }
}

/// The kernel can't call a handler: that would run the program's code in ring 0. It rewrites the
/// trap frame instead, so that "returning" to ring 3 lands in the handler.
fn run_handler(thread: &Thread, frame: &mut TrapFrame, info: &SigInfo, action: Action) {
    let number = info.number;
    finish_interrupted_call(frame, Some(action));
    rseq::break_off(thread, frame);
    if action.has(SA_RESETHAND) {
        thread.process.signals.set_action(number, Action { handler: DEFAULT, ..action });
    }

    if frame::push(thread, frame, info, action).is_err() {
        // There is no stack for the handler. If it was SIGSEGV's, there is nothing left to try.
        if number == SIGSEGV {
            thread.process.signals.set_action(SIGSEGV, Action::default());
        }
        return force(SigInfo::from_kernel(SIGSEGV));
    }
    thread.signals.saved_mask.set(None);
    let itself = if action.has(SA_NODEFER) { 0 } else { bit(number) };
    set_mask(thread, thread.signals.blocked() | action.mask | itself);
}

/// A call that a signal cut short either fails with EINTR, or is wound back to run again.
#[inline(always)]
fn finish_interrupted_call(frame: &mut TrapFrame, handler: Option<Action>) {
    if frame.vector != vector::SYSTEM_CALL || frame.error_code == NO_CALL {
        return;
    }
    let (restart, number) = match Errno::from_register(frame.rax) {
        Some(ERESTARTSYS) => {
            (handler.is_none_or(|action| action.has(SA_RESTART)), frame.error_code)
        }
        Some(ERESTARTNOHAND) => (handler.is_none(), frame.error_code),
        Some(ERESTART_RESTARTBLOCK) => (handler.is_none(), __NR_restart_syscall as u64),
        _ => return,
    };
    if restart {
        frame.rax = number;
        frame.rip -= SYSCALL_LENGTH;
    } else {
        frame.rax = EINTR.to_register();
    }
    frame.error_code = NO_CALL;
}
