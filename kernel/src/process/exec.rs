//! execve: the process stays, and the program in it is replaced.

use abi::errno::*;
use abi::frame::TrapFrame;
use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::*;

pub use super::start_stack::Strings;
use super::{THREADS, Thread, current, elf::Elf, exit, scheduler, start_stack, usage};
use crate::arch::{context::Segments, entry::user_frame, fpu, page_table::Rights, sync::Lock};
use crate::fs::{Inode, path};
use crate::memory::{AddressSpace, Mapping, STACK_TOP, Source, page_up, vdso};
use crate::{signal, trap};

/// Where Linux puts a position-independent program and its heap, when it doesn't randomise.
const PROGRAM_PLACE: u64 = 0x5555_5555_4000;
const INITIAL_STACK_SIZE: u64 = 128 << 10;
const MAX_NESTED_SCRIPTS: usize = 5;

pub fn open(directory: i32, path: &[u8]) -> Result<Rc<Inode>, Errno> {
    let inode = path::find(directory, path, true)?;
    if !inode.is(S_IFREG) {
        return Err(EACCES);
    }
    inode.check_access(X_OK)?;
    if inode.writers.get() > 0 { Err(ETXTBSY) } else { Ok(inode) }
}

/// On success the frame is the new program's first.
pub fn execute(
    frame: &mut TrapFrame,
    file: Rc<Inode>,
    path: &[u8],
    mut arguments: Strings,
    environment: Strings,
) -> Result<(), Errno> {
    let thread = current();
    let program = Elf::parse(follow_scripts(file, path, &mut arguments)?)?;
    let loader = match program.interpreter()? {
        Some(path) => Some(Elf::parse(open(AT_FDCWD, &path)?).map_err(|_| ELIBBAD)?),
        None => None,
    };

    // Build the new memory on the side, so that a failure leaves the old program there to hear of it.
    let mut space = AddressSpace::new()?;
    let loaded = program.load(&mut space, loader.is_some().then_some(PROGRAM_PLACE))?;
    let is_static_pie = loader.is_none() && loaded.bias != 0;
    let heap = if is_static_pie { PROGRAM_PLACE } else { loaded.end };
    space.heap = heap..heap;
    let loader = loader.map(|loader| loader.load(&mut space, None)).transpose()?;
    let vdso = vdso::map(&mut space)?;
    space.map(Mapping {
        start: STACK_TOP - INITIAL_STACK_SIZE - page_up(arguments.size() + environment.size()),
        end: STACK_TOP,
        rights: Rights { execute: program.wants_executable_stack(), ..Rights::READ_WRITE },
        source: Source::Stack {
            floor: STACK_TOP.saturating_sub(thread.process.limits.soft(RLIMIT_STACK)),
        },
    })?;

    end_other_threads(&thread)?;
    become_program(&thread, space, &program.inode, path);
    let auxiliary = start_stack::auxiliary_vector(&loaded, loader.as_ref(), vdso);
    match start_stack::build(path, &arguments, &environment, &auxiliary) {
        Ok(rsp) => *frame = user_frame(loader.unwrap_or(loaded).entry, rsp),
        Err(_) => exit::end_process(&thread.process, SIGSEGV),
    }
    trap::request_work();
    Ok(())
}

/// A file that starts with `#!program argument` is run as `program argument file ...`.
fn follow_scripts(
    mut file: Rc<Inode>,
    path: &[u8],
    arguments: &mut Strings,
) -> Result<Rc<Inode>, Errno> {
    let mut path = path.to_vec();
    for _ in 0..=MAX_NESTED_SCRIPTS {
        let mut start = [0; 256];
        file.read_at(0, &mut start);
        let Some(rest) = start.strip_prefix(b"#!") else { return Ok(file) };
        let line = trim(rest.split(|byte| matches!(byte, b'\n' | 0)).next().unwrap_or(rest));
        let (program, argument) =
            line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
        if program.is_empty() {
            return Err(ENOEXEC);
        }
        let words: Vec<&[u8]> =
            [program, trim(argument), &path].into_iter().filter(|word| !word.is_empty()).collect();
        arguments.replace_first(&words)?;
        file = open(AT_FDCWD, program)?;
        path = program.to_vec();
    }
    Err(ELOOP)
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn trim(text: &[u8]) -> &[u8] {
    let end = text.iter().rposition(|byte| !is_blank(byte)).map_or(0, |last| last + 1);
    &text[text.iter().position(|byte| !is_blank(byte)).unwrap_or(0)..end]
}

fn end_other_threads(thread: &Rc<Thread>) -> Result<(), Errno> {
    let process = &thread.process;
    for other in process.threads.lock().iter().filter(|other| !Rc::ptr_eq(other, thread)) {
        exit::end_thread(other, 0);
    }
    // A tracer can hold one of them at its exit for as long as it likes.
    while process.threads.lock().len() > 1 && thread.dying.get().is_none() {
        scheduler::block();
    }
    if thread.dying.get().is_some() {
        return Err(EINTR);
    }
    THREADS.lock().remove(&thread.tid.replace(process.pid));
    THREADS.lock().insert(process.pid, thread.clone());
    Ok(())
}

/// The point of no return: nothing of the old program may outlive this.
fn become_program(thread: &Thread, space: AddressSpace, file: &Rc<Inode>, path: &[u8]) {
    let process = &thread.process;
    exit::leave_memory(thread);
    let peak_pages = usage::of_process(process).peak_pages;
    thread.usage.lock().peak_pages = peak_pages;
    space.table.activate();
    *process.space.lock() = Some(Rc::new(Lock::new(space)));
    fpu::reset();
    thread.rseq.set(None);
    Segments::default().load();
    process.files.lock().close_on_exec();
    signal::reset_handlers(thread);

    let mut ids = process.credentials.get();
    // Or a tracer could take over a program that has more rights than it does.
    let mode = if thread.tracee.is_traced() { 0 } else { file.mode.get() };
    if mode & S_ISUID != 0 {
        ids.user.effective = file.uid.get();
    }
    if mode & (S_ISGID | S_IXGRP) == S_ISGID | S_IXGRP {
        ids.group.effective = file.gid.get();
    }
    (ids.user.saved, ids.group.saved) = (ids.user.effective, ids.group.effective);
    process.credentials.set(ids);

    process.has_executed.set(true);
    *process.executable.lock() = Some(file.clone());
    thread.rename(path.rsplit(|byte| *byte == b'/').next().unwrap_or(path));
}
