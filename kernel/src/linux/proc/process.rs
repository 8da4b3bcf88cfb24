//! What /proc says of one process or thread, in Linux's formats.

use abi::{PAGE_SIZE, trace::Region};
use alloc::{format, rc::Rc, string::String};
use core::fmt::{Result, Write};
use core::ops::Range;

use super::{system::mounts, text::Text};
use crate::host;
use crate::memory::{self, AddressSpace, Mapping};
use crate::process::{Pid, Process, Thread};
use crate::signal::{self, DEFAULT, IGNORE};

pub struct Subject {
    pub id: Pid,
    pub process: Rc<Process>,
    /// For a process, its first. A zombie has none.
    pub thread: Option<Rc<Thread>>,
}

/// With its permissions.
pub type ProcessFile = (&'static str, u32, fn(&mut Text, &Subject) -> Result);

pub const FILES: &[ProcessFile] = &[
    ("auxv", 0o400, |text, it| copy_of(text, &it.process, |space| space.auxiliary.clone())),
    ("cmdline", 0o444, |text, it| copy_of(text, &it.process, |space| space.arguments.clone())),
    ("comm", 0o644, |text, it| writeln!(text, "{}", name(it))),
    ("environ", 0o400, |text, it| copy_of(text, &it.process, |space| space.environment.clone())),
    ("maps", 0o400, |text, it| maps(text, &it.process)),
    ("mounts", 0o444, |text, _| mounts(text)),
    ("stat", 0o444, stat),
    ("statm", 0o444, statm),
    ("status", 0o444, status),
];

fn copy_of(text: &mut Text, process: &Process, part: fn(&AddressSpace) -> Range<u64>) -> Result {
    let Some(space) = process.space.lock().clone() else { return Ok(()) };
    let range = part(&space.lock());
    for address in range.clone().step_by(PAGE_SIZE as usize) {
        text.append(&memory::peek(&space, address, PAGE_SIZE.min(range.end - address) as usize))?;
    }
    Ok(())
}

fn maps(text: &mut Text, process: &Process) -> Result {
    let Some(space) = process.space.lock().clone() else { return Ok(()) };
    let space = space.lock();
    for mapping in space.mappings_from(0) {
        host::heartbeat();
        let Region { range, rights, label, file_offset } = space.describe(mapping);
        let number = mapping.file_at(range.start).map_or(0, |(file, _)| file.name.inode_number());
        let (rights, device) = (String::from_utf8_lossy(&rights), number.min(1));
        let line = format!(
            "{:08x}-{:08x} {rights} {file_offset:08x} 00:{device:02x} {number} ",
            range.start, range.end
        );
        write!(text, "{line:<0$}", if label.is_empty() { 0 } else { 73 })?;
        text.append(&label)?;
        text.append(b"\n")?;
    }
    Ok(())
}

fn name(subject: &Subject) -> String {
    let name =
        subject.thread.as_ref().map_or(subject.process.last_name.get(), |thread| thread.name.get());
    String::from_utf8_lossy(&name).trim_end_matches('\0').into()
}

fn state(Subject { id, process, thread }: &Subject) -> &'static str {
    match thread.as_ref().filter(|thread| thread.tid() == *id) {
        None => "Z (zombie)",
        Some(thread) if thread.is_in_ptrace_stop.get() => "t (tracing stop)",
        Some(_) if process.signals.is_stopped.get() => "T (stopped)",
        Some(thread) if thread.is_blocked.get() => "S (sleeping)",
        Some(_) => "R (running)",
    }
}

/// Pages mapped, and pages present.
fn sizes(process: &Process) -> (u64, u64) {
    let Some(space) = process.space.lock().clone() else { return (0, 0) };
    let space = space.lock();
    (space.mappings_from(0).map(Mapping::size).sum::<u64>() / PAGE_SIZE, space.table.pages())
}

fn stat(text: &mut Text, subject: &Subject) -> Result {
    let process = &subject.process;
    let (own, children) = (process.usage(), *process.children_usage.lock());
    let own = subject
        .thread
        .as_ref()
        .filter(|_| subject.id != process.pid)
        .map_or(own, |it| *it.usage.lock());
    let (mapped, present) = sizes(process);
    write!(text, "{} ({}) {} ", subject.id, name(subject), &state(subject)[..1])?;
    write!(text, "{} {} {} 0 -1 0 ", process.parent.get(), process.group(), process.session.get())?;
    write!(text, "{} {} 0 0 ", own.faults, children.faults)?;
    for nanos in [own.user_nanos, own.system_nanos, children.user_nanos, children.system_nanos] {
        write!(text, "{} ", nanos / 10_000_000)?;
    }
    let (threads, started) = (process.threads.lock().len().max(1), process.started_at / 10_000_000);
    write!(text, "20 0 {threads} 0 {started} {} {present}", mapped * PAGE_SIZE)?;
    writeln!(text, "{}", " 0".repeat(28))
}

fn statm(text: &mut Text, subject: &Subject) -> Result {
    let (mapped, present) = sizes(&subject.process);
    writeln!(text, "{mapped} {present} 0 0 0 0 0")
}

fn status(text: &mut Text, subject: &Subject) -> Result {
    let Subject { id, process, thread } = subject;
    let (ids, usage, (mapped, present)) =
        (process.credentials.get(), process.usage(), sizes(process));
    let tracer = thread.as_ref().map_or(0, |thread| thread.tracer.get());
    writeln!(text, "Name:\t{}\nUmask:\t{:04o}", name(subject), process.umask.get())?;
    writeln!(text, "State:\t{}\nTgid:\t{}\nPid:\t{id}", state(subject), process.pid)?;
    writeln!(text, "PPid:\t{}\nTracerPid:\t{tracer}", process.parent.get())?;
    for (label, ids) in [("Uid", ids.user), ("Gid", ids.group)] {
        writeln!(text, "{label}:\t{0}\t{1}\t{2}\t{1}", ids.real, ids.effective, ids.saved)?;
    }
    for (label, pages) in [("VmSize", mapped), ("VmHWM", usage.peak_pages), ("VmRSS", present)] {
        writeln!(text, "{label}:\t{:>8} kB", pages * 4)?;
    }
    writeln!(text, "Threads:\t{}", process.threads.lock().len().max(1))?;
    let with_handler = |is_so: fn(u64) -> bool| {
        (1..=64)
            .filter(|number| is_so(process.signals.action(*number).handler))
            .map(signal::bit)
            .sum()
    };
    for (label, set) in [
        ("SigPnd", thread.as_ref().map_or(0, |thread| thread.signals.pending.set())),
        ("ShdPnd", process.signals.pending.set()),
        ("SigBlk", thread.as_ref().map_or(0, |thread| thread.signals.blocked.get())),
        ("SigIgn", with_handler(|handler| handler == IGNORE)),
        ("SigCgt", with_handler(|handler| handler != IGNORE && handler != DEFAULT)),
    ] {
        writeln!(text, "{label}:\t{set:016x}")?;
    }
    writeln!(text, "NoNewPrivs:\t{}", process.settings.get().no_new_privileges as u8)?;
    writeln!(text, "voluntary_ctxt_switches:\t{}", usage.voluntary_switches)?;
    writeln!(text, "nonvoluntary_ctxt_switches:\t{}", usage.involuntary_switches)
}
