//! execve: the process stays, and the program in it is replaced.

use abi::errno::*;
use alloc::{rc::Rc, vec::Vec};
use arch::Rights;
use linux_raw_sys::general::*;

pub use super::start_stack::Strings;
use super::{Settings, Thread, caller, current, elf::Elf, exit, registry, start_stack};
use crate::fs::Name;
use crate::memory::{AddressSpace, MappedFile, Mapping, Memory, STACK_TOP, Source, page_up, vdso};
use crate::sched::scheduler;

/// Where Linux puts a position-independent program and its heap, when it doesn't randomise.
const PROGRAM_PLACE: u64 = 0x5555_5555_4000;
const INITIAL_STACK_SIZE: u64 = 128 << 10;
const MAX_NESTED_SCRIPTS: usize = 5;

/// A file that may be run. For as long as this lasts, nobody can write it.
pub struct Executable {
    pub name: Rc<Name>,
    file: MappedFile,
}

impl Executable {
    pub fn open(path: &[u8]) -> Result<Executable, Errno> {
        let name = caller::find(AT_FDCWD, path, true)?;
        let file = name.for_mapping().ok_or(EACCES)?;
        name.inode.check_access(caller::user(), X_OK)?;
        if name.inode.writers.get() > 0 {
            return Err(ETXTBSY);
        }
        name.inode.runners.update(|count| count + 1);
        Ok(Executable { name, file })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.name.inode.runners.update(|count| count - 1);
    }
}

/// On success, the thread's registers are those for the new program's first instruction.
pub fn execute(
    executable: Executable,
    path: &[u8],
    mut arguments: Strings,
    environment: Strings,
) -> Result<(), Errno> {
    let thread = current();
    // Linux would give it copies of its own.
    if thread.process.files.lock().sharers > 0 || thread.process.signals.shares_actions() {
        return Err(EBUSY);
    }
    let executable = follow_scripts(executable, path, &mut arguments)?;
    let program = Elf::parse(executable.file.clone())?;
    let loader = match program.interpreter()? {
        Some(path) => Some(Elf::parse(Executable::open(&path)?.file.clone()).map_err(|_| ELIBBAD)?),
        None => None,
    };

    // Build the new memory on the side, so that a failure leaves the old program there to hear of it.
    let memory = AddressSpace::empty()?;
    let loaded = program.load(&memory, loader.is_some().then_some(PROGRAM_PLACE))?;
    let is_static_pie = loader.is_none() && loaded.bias != 0;
    let heap = if is_static_pie { PROGRAM_PLACE } else { loaded.end };
    memory.lock().heap = heap..heap;
    let loader = loader.map(|loader| loader.load(&memory, None)).transpose()?;
    let vdso = vdso::map(&mut memory.lock())?;
    let size = INITIAL_STACK_SIZE + page_up(arguments.size() + environment.size());
    let rights = Rights { execute: program.wants_executable_stack(), ..Rights::READ_WRITE };
    let floor = STACK_TOP.saturating_sub(thread.process.limits.soft(RLIMIT_STACK));
    memory.lock().map(Mapping::new(
        STACK_TOP - size..STACK_TOP,
        rights,
        Source::Stack { floor },
    ))?;

    end_other_threads(&thread)?;
    become_program(&thread, &memory, executable, path);
    let auxiliary = start_stack::auxiliary_vector(&loaded, loader.as_ref(), vdso);
    match start_stack::build(&memory, path, &arguments, &environment, &auxiliary) {
        Ok(sp) => thread.user().start_program(loader.unwrap_or(loaded).entry, sp),
        Err(_) => exit::end_process(&thread.process, SIGSEGV),
    }
    scheduler::request_work();
    Ok(())
}

/// A file that starts with `#!program argument` is run as `program argument file ...`.
fn follow_scripts(
    mut executable: Executable,
    path: &[u8],
    arguments: &mut Strings,
) -> Result<Executable, Errno> {
    let mut path = path.to_vec();
    for _ in 0..=MAX_NESTED_SCRIPTS {
        let mut start = [0; 256];
        executable.file.pages.read_at(0, &mut start)?;
        let Some(rest) = start.strip_prefix(b"#!") else { return Ok(executable) };
        let line = trim(rest.split(|byte| matches!(byte, b'\n' | 0)).next().unwrap_or(rest));
        let (program, argument) =
            line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
        if program.is_empty() {
            return Err(ENOEXEC);
        }
        let words: Vec<&[u8]> =
            [program, trim(argument), &path].into_iter().filter(|word| !word.is_empty()).collect();
        arguments.replace_first(&words)?;
        executable = Executable::open(program)?;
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
    // Another of them may have begun the same, while this one was reading the file.
    if thread.is_dying() {
        return Err(EINTR);
    }
    for other in process.threads.lock().iter().filter(|other| !Rc::ptr_eq(other, thread)) {
        exit::end_thread(other, 0);
    }
    // A tracer can hold one of them at its exit for as long as it likes.
    while process.threads.lock().len() > 1 && !thread.is_dying() {
        scheduler::block();
    }
    if thread.is_dying() {
        return Err(EINTR);
    }
    registry::make_leader(thread);
    Ok(())
}

/// The point of no return: nothing of the old program may outlive this.
fn become_program(thread: &Thread, memory: &Memory, executable: Executable, path: &[u8]) {
    let (process, file) = (&thread.process, executable.name.inode.clone());
    exit::leave_memory(thread);
    let peak_pages = process.usage().peak_pages;
    thread.usage.lock().peak_pages = peak_pages;
    let table = memory.lock().table.clone();
    table.activate();
    thread.context.set_page_table(Some(table));
    *process.space.lock() = Some(memory.clone());
    *process.executable.lock() = Some(Rc::new(executable));
    process.close_all(|descriptor| descriptor.close_on_exec);
    process.signals.reset_handlers();
    thread.signals.alt_stack.take();
    thread.restart.lock().take();

    let mut ids = process.credentials.get();
    // Or a tracer could take over a program that has more rights than it does.
    let settings = process.settings.get();
    let mode = if thread.is_traced() || settings.no_new_privileges { 0 } else { file.mode.get() };
    if mode & S_ISUID != 0 {
        ids.user.effective = file.uid.get();
    }
    if mode & (S_ISGID | S_IXGRP) == S_ISGID | S_IXGRP {
        ids.group.effective = file.gid.get();
    }
    (ids.user.saved, ids.group.saved) = (ids.user.effective, ids.group.effective);
    process.credentials.set(ids);
    let is_plain = (ids.user.real, ids.group.real) == (ids.user.effective, ids.group.effective);
    let death_signal = if is_plain { settings.death_signal } else { 0 };
    process.settings.set(Settings {
        exit_signal: SIGCHLD,
        death_signal,
        is_dumpable: is_plain,
        ..settings
    });

    process.has_executed.set(true);
    thread.rename(path.rsplit(|byte| *byte == b'/').next().unwrap_or(path));
}
