//! The ptrace call: what a tracer can ask.

use abi::{PAGE_SIZE, errno::*};
use alloc::rc::Rc;
use arch::{Registers, uaccess::UserPtr};
use linux_raw_sys::{general::*, ptrace::*};
use zerocopy::IntoBytes;

use super::{Tracee, attach, detach};
use crate::memory::{self, Access, Memory};
use crate::process::{self, INIT, Pid, Thread, caller, current, exit};
use crate::signal::{self, SigInfo};
use crate::syscall::SysResult;

const OPTIONS: u32 = PTRACE_O_TRACESYSGOOD
    | PTRACE_O_TRACEFORK
    | PTRACE_O_TRACEVFORK
    | PTRACE_O_TRACECLONE
    | PTRACE_O_TRACEEXEC
    | PTRACE_O_TRACEEXIT
    | PTRACE_O_EXITKILL;
const PTRACE_GETREGS: u32 = 12;
const PTRACE_SETREGS: u32 = 13;
const GENERAL_REGISTERS: u64 = 1;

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
            thread.task.must_stop.set(true);
            thread.wake();
        }
        _ => on_stopped(&tracee, request, address, data)?,
    }
    Ok(0)
}

/// A tracer can do all that its tracee can, so it must be the same user in every respect.
fn begin(thread: &Rc<Thread>, is_seized: bool, options: u64) -> Result<(), Errno> {
    let (me, caller, target) =
        (current().process.clone(), caller::credentials(), thread.process.credentials.get());
    let is_same = [(target.user, caller.user.real), (target.group, caller.group.real)]
        .iter()
        .all(|(ids, own)| [ids.real, ids.effective, ids.saved] == [*own; 3]);
    if !(is_same || caller.is_root())
        || [me.pid, INIT].contains(&thread.process.pid)
        || thread.is_traced()
    {
        return Err(EPERM);
    }
    attach(me.pid, thread, is_seized, if is_seized { check_options(options)? } else { 0 });
    if !is_seized {
        signal::send_to_thread(thread, SigInfo::from_kernel(SIGSTOP));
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
    let registers = stop.registers.as_bytes();
    match request {
        PTRACE_PEEKTEXT | PTRACE_PEEKDATA => {
            data.write_bytes(memory::peek(&memory, address, 8).get(..8).ok_or(EIO)?)?
        }
        PTRACE_POKETEXT | PTRACE_POKEDATA => poke(&memory, address, data.0)?,
        PTRACE_PEEKUSR if address.is_multiple_of(8) => {
            data.write_bytes(registers.chunks(8).nth(address as usize / 8).ok_or(EIO)?)?
        }
        PTRACE_GETREGS => data.write_bytes(registers)?,
        PTRACE_SETREGS => {
            let new: Registers = data.read()?;
            let mut stop = tracee.stop.lock();
            let stop = stop.as_mut().ok_or(ESRCH)?;
            stop.registers.change(&mut stop.user, new);
        }
        PTRACE_GETREGSET if address == GENERAL_REGISTERS => {
            let [buffer, room]: [u64; 2] = data.read()?;
            let size = registers.len().min(room as usize);
            UserPtr(buffer).write_bytes(&registers[..size])?;
            data.plus(8).write(&(size as u64))?;
        }
        PTRACE_GETSIGINFO => data.write(&stop.info.padded())?,
        PTRACE_GETEVENTMSG => data.write(&stop.message)?,
        PTRACE_SETOPTIONS => tracee.options.set(check_options(data.0)?),
        PTRACE_CONT | PTRACE_SYSCALL | PTRACE_DETACH | PTRACE_LISTEN if data.0 <= _NSIG as u64 => {
            resume(tracee, request, data.0 as u32)
        }
        _ => return Err(EIO),
    }
    Ok(())
}

fn resume(tracee: &Rc<Tracee>, request: u32, signal: u32) {
    let thread = &tracee.thread;
    tracee.resume_with.set(Some(signal));
    match request {
        PTRACE_DETACH => detach(tracee),
        // It stays stopped, as any process would, and SIGCONT brings it back to the tracer.
        PTRACE_LISTEN => {
            let is_continued = signal::pending_for(thread) & signal::bit(SIGCONT) != 0;
            thread.process.signals.is_stopped.set(!is_continued);
        }
        _ => tracee.stops_at_calls.set(request == PTRACE_SYSCALL),
    }
    thread.wake();
}

/// Only where the tracee could write itself, so a debugger can't plant breakpoints in code.
fn poke(memory: &Memory, address: u64, word: u64) -> Result<(), Errno> {
    for (offset, byte) in (0..).zip(word.to_le_bytes()) {
        let address = address.wrapping_add(offset);
        memory::touch(memory, address, Access::Write).map_err(|_| EIO)?;
        let frame = memory.lock().table.frame_at(address).ok_or(EIO)?;
        frame.write((address % PAGE_SIZE) as usize, &[byte]);
    }
    Ok(())
}
