//! The ptrace call: what a tracer can ask.

use abi::errno::*;
use abi::{PAGE_SIZE, frame::TrapFrame};
use alloc::rc::Rc;
use linux_raw_sys::{general::*, ptrace::*};

use super::{Stop, attach, detach};
use crate::arch::{entry::USER_FLAGS, plain::Plain, uaccess::UserPtr};
use crate::memory::Access;
use crate::process::{self, Credentials, Pid, Thread, current, exit, scheduler};
use crate::signal::{self, SigInfo};
use crate::{init, syscall::SysResult};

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

/// `struct user_regs_struct`.
type Registers = [u64; 27];

pub fn sys_ptrace(request: u32, tid: Pid, address: u64, data: UserPtr) -> SysResult {
    let me = current();
    if request == PTRACE_TRACEME {
        let parent = process::find(me.process.parent.get())
            .filter(|parent| parent.pid != init::PID && !me.tracee.is_traced());
        attach(&*parent.ok_or(EPERM)?, &me, false, 0);
        return Ok(0);
    }
    let thread = process::find_thread(tid).ok_or(ESRCH)?;
    match request {
        PTRACE_ATTACH | PTRACE_SEIZE => begin(&thread, request == PTRACE_SEIZE, data.0)?,
        _ if thread.tracee.tracer.get() != me.process.pid => return Err(ESRCH),
        PTRACE_KILL => exit::end_process(&thread.process, SIGKILL),
        PTRACE_INTERRUPT | PTRACE_LISTEN if !thread.tracee.is_seized.get() => return Err(EIO),
        PTRACE_INTERRUPT => {
            thread.tracee.must_stop.set(true);
            scheduler::wake(&thread);
        }
        _ => on_stopped(&thread, request, address, data)?,
    }
    Ok(0)
}

/// A tracer can do all that its tracee can, so it must be the same user in every respect.
fn begin(thread: &Rc<Thread>, is_seized: bool, options: u64) -> Result<(), Errno> {
    let (me, caller, target) =
        (current().process.clone(), Credentials::of_caller(), thread.process.credentials.get());
    let is_same = [(target.user, caller.user.real), (target.group, caller.group.real)]
        .iter()
        .all(|(ids, own)| [ids.real, ids.effective, ids.saved] == [*own; 3]);
    if !(is_same || caller.is_root())
        || [me.pid, init::PID].contains(&thread.process.pid)
        || thread.tracee.is_traced()
    {
        return Err(EPERM);
    }
    attach(&me, thread, is_seized, if is_seized { check_options(options)? } else { 0 });
    if !is_seized {
        signal::send_to_thread(thread, SigInfo::from_kernel(SIGSTOP));
    }
    Ok(())
}

fn check_options(options: u64) -> Result<u32, Errno> {
    if options & !(OPTIONS as u64) == 0 { Ok(options as u32) } else { Err(EINVAL) }
}

fn on_stopped(thread: &Rc<Thread>, request: u32, address: u64, data: UserPtr) -> Result<(), Errno> {
    let mut guard = thread.tracee.stop.lock();
    let stop = guard.as_mut().filter(|stop| stop.resume_with.is_none()).ok_or(ESRCH)?;
    match request {
        PTRACE_PEEKTEXT | PTRACE_PEEKDATA => {
            let word = thread.process.memory().lock().peek(address, 8);
            data.write_bytes(word.get(..8).ok_or(EIO)?)?;
        }
        PTRACE_POKETEXT | PTRACE_POKEDATA => poke(thread, address, data.0)?,
        PTRACE_PEEKUSR => data.write(
            registers(stop)
                .get(address as usize / 8)
                .filter(|_| address.is_multiple_of(8))
                .ok_or(EIO)?,
        )?,
        PTRACE_GETREGS => data.write(&registers(stop))?,
        PTRACE_SETREGS => set_registers(stop, data.read()?),
        PTRACE_GETREGSET if address == GENERAL_REGISTERS => {
            let [buffer, room]: [u64; 2] = data.read()?;
            let size = size_of::<Registers>().min(room as usize);
            UserPtr(buffer).write_bytes(&registers(stop).as_bytes()[..size])?;
            data.plus(8).write(&(size as u64))?;
        }
        PTRACE_GETSIGINFO => data.write(&stop.info.padded())?,
        PTRACE_GETEVENTMSG => data.write(&stop.message)?,
        PTRACE_SETOPTIONS => thread.tracee.options.set(check_options(data.0)?),
        PTRACE_CONT | PTRACE_SYSCALL | PTRACE_DETACH | PTRACE_LISTEN if data.0 <= _NSIG as u64 => {
            stop.resume_with = Some(data.0 as u32);
            drop(guard);
            resume(thread, request);
        }
        _ => return Err(EIO),
    }
    Ok(())
}

fn resume(thread: &Rc<Thread>, request: u32) {
    match request {
        PTRACE_DETACH => detach(thread),
        // It stays stopped, as any process would, and SIGCONT brings it back to the tracer.
        PTRACE_LISTEN => thread
            .process
            .signals
            .is_stopped
            .set(signal::pending_for(thread) & signal::bit(SIGCONT) == 0),
        _ => thread.tracee.stops_at_calls.set(request == PTRACE_SYSCALL),
    }
    scheduler::wake(thread);
}

/// Only where the tracee could write itself, so a debugger can't plant breakpoints in code.
fn poke(thread: &Thread, address: u64, word: u64) -> Result<(), Errno> {
    let memory = thread.process.memory();
    let mut space = memory.lock();
    for (offset, byte) in (0..).zip(word.to_le_bytes()) {
        let address = address.wrapping_add(offset);
        space.serve_fault(address, Access::Write).map_err(|_| EIO)?;
        space.table.frame_at(address).ok_or(EIO)?.write((address % PAGE_SIZE) as usize, &[byte]);
    }
    Ok(())
}

/// In the order that `user_regs_struct` starts with.
fn general(frame: &mut TrapFrame) -> [&mut u64; 17] {
    let TrapFrame {
        r15,
        r14,
        r13,
        r12,
        rbp,
        rbx,
        r11,
        r10,
        r9,
        r8,
        rax,
        rcx,
        rdx,
        rsi,
        rdi,
        error_code,
        rip,
        ..
    } = frame;
    [r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, error_code, rip]
}

fn registers(stop: &Stop) -> Registers {
    let mut frame = stop.frame;
    frame.error_code = if frame.vector == abi::frame::vector::SYSTEM_CALL {
        frame.error_code
    } else {
        signal::NO_CALL
    };
    let mut all = [0; 27];
    all[..17].copy_from_slice(&general(&mut frame).map(|register| *register));
    all[17..23].copy_from_slice(&[
        frame.cs,
        frame.rflags,
        frame.rsp,
        frame.ss,
        stop.segments.fs_base,
        stop.segments.gs_base,
    ]);
    all
}

/// As with sigreturn, the ring and the kernel's flags are not the tracer's to choose.
fn set_registers(stop: &mut Stop, new: Registers) {
    for (register, value) in general(&mut stop.frame).into_iter().zip(new) {
        *register = value;
    }
    stop.frame.rflags = stop.frame.rflags & !USER_FLAGS | new[18] & USER_FLAGS;
    stop.frame.rsp = new[19];
}
