//! Acting on signals, just before a return to user mode.

use abi::errno::*;
use alloc::boxed::Box;
use arch::UserContext;
use linux_raw_sys::general::*;

use super::{Action, AltStack, DEFAULT, SigInfo, SigSet};
use super::{bit, debugger, force, ignores, send, set_mask, stops};
use crate::linux::{ptrace, rseq};
use crate::process::{Thread, current, exit};
use crate::sched::wait_while_stopped;
use crate::{observe, trace};

/// For a call with a timeout. Running it again would start the timeout again, so it leaves `rest` instead.
pub fn restart_with(rest: impl FnOnce() -> Result<u64, Errno> + 'static) -> Result<u64, Errno> {
    *current().restart.lock() = Some(Box::new(rest));
    Err(ERESTART_RESTARTBLOCK)
}

/// Acts on each signal that the thread has not blocked. One that kills only marks the thread as dying.
pub fn deliver(thread: &Thread, user: &UserContext) {
    observe::before_signals(thread);
    wait_while_stopped(thread);
    while thread.has_signal.get() && !thread.is_dying() {
        let mut info = take(thread, !thread.signals.blocked.get());
        if thread.is_traced() {
            info = info.and_then(|info| ptrace::filter_signal(thread, info));
        }
        if let Some(info) = info
            && !survives(thread, user, &info)
        {
            return observe::record::death(thread, &info);
        }
    }
    finish_interrupted_call(user, None);
    super::restore_mask(thread);
    // A handler's address, like a new program's, is whatever the program chose.
    if let Err(info) = user.check_pc() {
        force(info);
    }
}

pub fn take(thread: &Thread, wanted: SigSet) -> Option<SigInfo> {
    let own = thread.signals.pending.take(wanted);
    let info = own.or_else(|| thread.process.signals.pending.take(wanted));
    super::look_at_pending(thread);
    info
}

/// Acts on one signal.
fn survives(thread: &Thread, user: &UserContext, info: &SigInfo) -> bool {
    let (process, number) = (&thread.process, info.number);
    let action = process.signals.action(number);
    trace::signal(info, action.handler);
    if let Some(owed) = debugger::owed_death(thread) {
        exit::end_process(process, owed);
        return false;
    } else if stops(action, number) && thread.is_traced() {
        ptrace::stop_by_signal(thread, number);
    } else if stops(action, number) {
        send::stop(process, number);
    } else if ignores(action, number) {
        // It got this far because it was blocked, or for a tracer to see.
    } else if action.handler == DEFAULT && debugger::wants(thread, number) {
        finish_interrupted_call(user, None);
        debugger::show(thread, user, info);
    } else if action.handler == DEFAULT {
        exit::end_process(process, number);
        return false;
    } else {
        run_handler(thread, user, info, action);
    }
    wait_while_stopped(thread);
    true
}

/// The kernel can't call a handler: that would run the program's code in kernel mode. It rewrites the
/// saved registers instead, so that "returning" to the program lands in the handler.
fn run_handler(thread: &Thread, user: &UserContext, info: &SigInfo, action: Action) {
    let (number, signals) = (info.number, &thread.signals);
    finish_interrupted_call(user, Some(action));
    rseq::abort_sequence(thread);
    if action.has(SA_RESETHAND) {
        thread.process.signals.set_action(number, Action { handler: DEFAULT, ..action });
    }

    let old_mask = signals.saved_mask.get().unwrap_or(signals.blocked.get());
    let vdso = thread.process.memory().lock().vdso;
    if user.enter_handler(&action, info, old_mask, signals.alt_stack.get(), vdso).is_err() {
        // There is no stack for the handler. If it was SIGSEGV's, there is nothing left to try.
        if number == SIGSEGV {
            thread.process.signals.set_action(SIGSEGV, Action::default());
        }
        return force(SigInfo::from_kernel(SIGSEGV));
    }
    if signals.alt_stack.get().flags & SS_AUTODISARM != 0 {
        signals.alt_stack.take();
    }
    signals.saved_mask.set(None);
    let itself = if action.has(SA_NODEFER) { 0 } else { bit(number) };
    set_mask(thread, signals.blocked.get() | action.mask | itself);
}

/// sigreturn. The kernel has kept nothing: it all comes back from the program's stack.
pub fn return_from_handler(thread: &Thread, user: &UserContext) -> Result<(), Errno> {
    let mut mask = thread.signals.blocked.get();
    let alt_stack = user.leave_handler(&mut mask);
    set_mask(thread, mask);
    _ = set_alt_stack(thread, alt_stack?, user.sp());
    Ok(())
}

pub fn set_alt_stack(thread: &Thread, new: AltStack, sp: u64) -> Result<(), Errno> {
    if thread.signals.alt_stack.get().is_in_use(sp) {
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

/// A call that a signal cut short either fails with EINTR, or is wound back to run again.
fn finish_interrupted_call(user: &UserContext, handler: Option<Action>) {
    if !user.is_in_call() {
        return;
    }
    let (restarts, number) = match Errno::from_register(user.result()) {
        Some(ERESTARTSYS) => (handler.is_none_or(|action| action.has(SA_RESTART)), user.number()),
        Some(ERESTARTNOHAND) => (handler.is_none(), user.number()),
        Some(ERESTART_RESTARTBLOCK) => (handler.is_none(), __NR_restart_syscall as u64),
        _ => return,
    };
    if restarts {
        user.restart_call(number);
    } else {
        user.set_result(EINTR.to_register());
        user.end_call();
    }
}
