//! The ptrace call: what a tracer can ask.

use abi::errno::*;
use alloc::rc::Rc;
use arch::{registers, uaccess::UserPtr};
use linux_raw_sys::{general::*, ptrace::*};
use zerocopy::IntoBytes;

use super::{Tracee, attach, detach};
use crate::process::{self, INIT, Pid, Thread, caller, current, exit};
use crate::signal::{self, SigInfo};
use crate::{memory, sched::scheduler, syscall::SysResult};

const OPTIONS: u32 = PTRACE_O_TRACESYSGOOD
    | PTRACE_O_TRACEFORK
    | PTRACE_O_TRACEVFORK
    | PTRACE_O_TRACECLONE
    | PTRACE_O_TRACEEXEC
    | PTRACE_O_TRACEVFORKDONE
    | PTRACE_O_TRACEEXIT
    | PTRACE_O_EXITKILL;

pub fn sys_ptrace(request: u32, tid: Pid, address: u64, data: UserPtr) -> SysResult {
    let me = current();
    if request == PTRACE_TRACEME {
        if me.process.parent.get() == INIT || me.is_traced() {
            return Err(EPERM);
        }
        attach(me.process.parent.get(), &me, false, 0);
        return Ok(0);
    }
    let thread = process::find_thread(tid).ok_or(ESRCH)?;
    if let PTRACE_ATTACH | PTRACE_SEIZE = request {
        return begin(&thread, request == PTRACE_SEIZE, data.0).map(|()| 0);
    }
    let tracee =
        Tracee::of(&thread).filter(|_| thread.tracer.get() == me.process.pid).ok_or(ESRCH)?;
    match request {
        PTRACE_KILL => exit::end_process(&thread.process, SIGKILL),
        PTRACE_INTERRUPT | PTRACE_LISTEN if !tracee.is_seized => return Err(EIO),
        PTRACE_INTERRUPT => {
            thread.must_stop.set(true);
            scheduler::wake(&thread);
        }
        _ => on_stopped(&tracee, request, address, data)?,
    }
    Ok(0)
}

fn begin(thread: &Rc<Thread>, is_seized: bool, options: u64) -> Result<(), Errno> {
    let (me, target) = (current().process.pid, &thread.process);
    if !caller::credentials().may_inspect(target)
        || [me, INIT].contains(&target.pid)
        || thread.is_traced()
        // It may be past the point at which it would tell a tracer of its end.
        || thread.is_dying()
    {
        return Err(EPERM);
    }
    attach(me, thread, is_seized, if is_seized { check_options(options)? } else { 0 });
    if !is_seized {
        signal::send_to_thread(thread, SigInfo::from_kernel(SIGSTOP));
    }
    // One that is stopped already becomes stopped for its tracer, and is ready for requests at once.
    if target.signals.is_stopped.get() {
        thread.must_stop.set(true);
        scheduler::wake(thread);
        scheduler::yield_cpu();
    }
    Ok(())
}

fn check_options(options: u64) -> Result<u32, Errno> {
    if options & !(OPTIONS as u64) == 0 { Ok(options as u32) } else { Err(EINVAL) }
}

fn on_stopped(tracee: &Rc<Tracee>, request: u32, address: u64, data: UserPtr) -> Result<(), Errno> {
    // A copy, since what follows may sleep.
    let stop = tracee.stop.lock().clone().filter(|_| tracee.resume_with.get().is_none());
    let (stop, memory) = (stop.ok_or(ESRCH)?, tracee.thread.process.memory());
    let context = &tracee.thread.context;
    match request {
        PTRACE_PEEKTEXT | PTRACE_PEEKDATA => {
            data.write_bytes(memory::peek(&memory, address, 8).get(..8).ok_or(EIO)?)?
        }
        PTRACE_POKETEXT | PTRACE_POKEDATA
            if memory::poke(&memory, address, data.0.as_bytes()) == 8 => {}
        // `data` is an iovec, which may be for only the first of them.
        PTRACE_GETREGSET | PTRACE_SETREGSET => {
            let ([buffer, room], mut bytes): ([u64; 2], _) =
                (data.read()?, registers::get(&stop.user, context, address as u32)?);
            let size = bytes.len().min(room as usize);
            if request == PTRACE_GETREGSET {
                UserPtr(buffer).write_bytes(&bytes[..size])?;
            } else {
                UserPtr(buffer).read_bytes(&mut bytes[..size])?;
                let stop = tracee.stop.lock();
                registers::set(&stop.as_ref().ok_or(ESRCH)?.user, context, address as u32, &bytes)?;
            }
            data.plus(8).write(&(size as u64))?;
        }
        PTRACE_GETSIGINFO => data.write(&stop.info.padded())?,
        PTRACE_SETSIGINFO => {
            let info = data.read()?;
            tracee.stop.lock().as_mut().ok_or(ESRCH)?.info = info;
        }
        PTRACE_GETEVENTMSG => data.write(&stop.message)?,
        PTRACE_SETOPTIONS => tracee.options.set(check_options(data.0)?),
        PTRACE_CONT | PTRACE_SYSCALL | PTRACE_SINGLESTEP | PTRACE_DETACH | PTRACE_LISTEN
            if data.0 <= _NSIG as u64 =>
        {
            resume(tracee, request, data.0 as u32)
        }
        _ => {
            registers::older_request(&stop.user, context, request, address, data)?;
            tracee.stop.lock().as_mut().ok_or(ESRCH)?.user = stop.user;
        }
    }
    Ok(())
}

fn resume(tracee: &Rc<Tracee>, request: u32, signal: u32) {
    let (thread, is_stopped) = (&tracee.thread, &tracee.thread.process.signals.is_stopped);
    tracee.resume_with.set(Some(signal));
    match request {
        PTRACE_DETACH => detach(tracee),
        // It stays stopped, as any process would, and SIGCONT brings it back to the tracer.
        PTRACE_LISTEN => is_stopped.set(signal::pending_for(thread) & signal::bit(SIGCONT) == 0),
        _ => {
            tracee.stops_at_calls.set(request == PTRACE_SYSCALL);
            tracee.is_stepping.set(request == PTRACE_SINGLESTEP);
            if is_stopped.take() {
                thread.process.threads.lock().iter().for_each(scheduler::wake);
            }
        }
    }
    scheduler::wake(thread);
}
