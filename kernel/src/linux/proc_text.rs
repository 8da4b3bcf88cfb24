//! What the files in /proc say, in Linux's formats.

use abi::{PAGE_SIZE, call::Description, clock::NANOS_PER_SECOND, trace::Region};
use alloc::{format, string::String, vec::Vec};
use arch::{clock, frames, heap};
use core::fmt::{Error, Result, Write};
use core::ops::Range;
use spin::Once;

use super::system::RELEASE;
use crate::memory::{self, AddressSpace, Mapping};
use crate::{process::Process, signal, task::usage};

pub static DESCRIBE_CALLS: Once<fn() -> Vec<Description>> = Once::new();

type SystemFile = (&'static str, fn(&mut Text) -> Result);
/// With its permissions.
type ProcessFile = (&'static str, u32, fn(&mut Text, &Process) -> Result);

pub const SYSTEM_FILES: [SystemFile; 7] = [
    ("filesystems", filesystems),
    ("meminfo", meminfo),
    ("mounts", mounts),
    ("stat", cpu_times),
    ("syscalls", system_calls),
    ("uptime", uptime),
    ("version", version),
];

pub const PROCESS_FILES: [ProcessFile; 8] = [
    ("cmdline", 0o444, |text, process| copy_of(text, process, |space| space.arguments.clone())),
    ("comm", 0o444, |text, process| writeln!(text, "{}", name(process))),
    ("environ", 0o400, |text, process| copy_of(text, process, |space| space.environment.clone())),
    ("maps", 0o400, maps),
    ("mounts", 0o444, |text, _| mounts(text)),
    ("stat", 0o444, stat),
    ("statm", 0o444, statm),
    ("status", 0o444, status),
];

/// A program chooses how long some of these files are, so running out of heap has to be an error.
#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl Text {
    fn append(&mut self, bytes: &[u8]) -> Result {
        // Even a short one, since there can be one for every descriptor.
        heap::check_room(bytes.len())
            .and(heap::make_room(&mut self.0, bytes.len()))
            .map_err(|_| Error)?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> Result {
        self.append(text.as_bytes())
    }
}

fn filesystems(text: &mut Text) -> Result {
    text.write_str("nodev\ttmpfs\nnodev\tproc\n")
}

fn mounts(text: &mut Text) -> Result {
    text.write_str("tmpfs / tmpfs rw,relatime 0 0\nproc /proc proc rw,relatime 0 0\n")
}

fn meminfo(text: &mut Text) -> Result {
    let (total, free) = (frames::total_pages(), frames::free_pages());
    for (label, pages) in [
        ("MemTotal:", total),
        ("MemFree:", free),
        ("MemAvailable:", free),
        ("SwapTotal:", 0),
        ("SwapFree:", 0),
    ] {
        writeln!(text, "{label:<16}{:>8} kB", pages * 4)?;
    }
    Ok(())
}

fn cpu_times(text: &mut Text) -> Result {
    let (user, idle) = (clock::user_time(), usage::idle_nanos());
    let [user, system, idle] =
        [user, clock::now().saturating_sub(user + idle), idle].map(|nanos| nanos / 10_000_000);
    for name in ["cpu ", "cpu0"] {
        writeln!(text, "{name} {user} 0 {system} {idle} 0 0 0 0 0 0")?;
    }
    writeln!(text, "btime {}", clock::date_at_boot() / NANOS_PER_SECOND)
}

/// Not Linux's: the table, for the fuzzer to draw its arguments from.
fn system_calls(text: &mut Text) -> Result {
    for call in DESCRIBE_CALLS.wait()() {
        write!(text, "{} {}", call.number, call.name)?;
        for kind in call.arguments {
            write!(text, " {}{kind:?}", if kind.is_pointer() { "*" } else { "" })?;
        }
        writeln!(text)?;
    }
    Ok(())
}

fn uptime(text: &mut Text) -> Result {
    let [up, idle] = [clock::now(), usage::idle_nanos()].map(|nanos| nanos / 10_000_000);
    writeln!(text, "{}.{:02} {}.{:02}", up / 100, up % 100, idle / 100, idle % 100)
}

fn version(text: &mut Text) -> Result {
    writeln!(text, "Linux version {RELEASE} (ringside {})", env!("CARGO_PKG_VERSION"))
}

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

fn name(process: &Process) -> String {
    String::from_utf8_lossy(&process.name()).into()
}

fn state(process: &Process) -> &'static str {
    if process.is_zombie() {
        "Z (zombie)"
    } else if process.signals.is_stopped.get() {
        "T (stopped)"
    } else if process.threads.lock().first().is_some_and(|thread| thread.task.is_blocked.get()) {
        "S (sleeping)"
    } else {
        "R (running)"
    }
}

/// Pages promised, and pages present.
fn sizes(process: &Process) -> (u64, u64) {
    let Some(space) = process.space.lock().clone() else { return (0, 0) };
    let space = space.lock();
    (space.mappings_from(0).map(Mapping::size).sum::<u64>() / PAGE_SIZE, space.table.pages())
}

fn stat(text: &mut Text, process: &Process) -> Result {
    let (own, children) = (process.usage(), *process.children_usage.lock());
    let (promised, present) = sizes(process);
    write!(text, "{} ({}) {} ", process.pid, name(process), &state(process)[..1])?;
    write!(text, "{} {} {} 0 -1 0 ", process.parent.get(), process.group(), process.session.get())?;
    write!(text, "{} {} 0 0 ", own.faults, children.faults)?;
    for nanos in [own.user_nanos, own.system_nanos, children.user_nanos, children.system_nanos] {
        write!(text, "{} ", nanos / 10_000_000)?;
    }
    write!(text, "20 0 {} 0 0 {} {present}", process.threads.lock().len(), promised * PAGE_SIZE)?;
    writeln!(text, "{}", " 0".repeat(28))
}

fn statm(text: &mut Text, process: &Process) -> Result {
    let (promised, present) = sizes(process);
    writeln!(text, "{promised} {present} 0 0 0 0 0")
}

fn status(text: &mut Text, process: &Process) -> Result {
    let (ids, usage, (promised, present)) =
        (process.credentials.get(), process.usage(), sizes(process));
    writeln!(
        text,
        "Name:\t{}\nUmask:\t{:04o}\nState:\t{}",
        name(process),
        process.umask.get(),
        state(process)
    )?;
    writeln!(text, "Tgid:\t{0}\nPid:\t{0}\nPPid:\t{1}", process.pid, process.parent.get())?;
    for (label, ids) in [("Uid", ids.user), ("Gid", ids.group)] {
        writeln!(text, "{label}:\t{0}\t{1}\t{2}\t{1}", ids.real, ids.effective, ids.saved)?;
    }
    for (label, pages) in [("VmSize", promised), ("VmHWM", usage.peak_pages), ("VmRSS", present)] {
        writeln!(text, "{label}:\t{:>8} kB", pages * 4)?;
    }
    writeln!(text, "Threads:\t{}", process.threads.lock().len())?;
    let first = process.threads.lock().first().cloned();
    if let Some(thread) = first {
        writeln!(text, "TracerPid:\t{}", thread.tracer.get())?;
        writeln!(
            text,
            "SigPnd:\t{:016x}\nSigBlk:\t{:016x}",
            signal::pending_for(&thread),
            thread.signals.blocked.get()
        )?;
    }
    writeln!(text, "voluntary_ctxt_switches:\t{}", usage.voluntary_switches)?;
    writeln!(text, "nonvoluntary_ctxt_switches:\t{}", usage.involuntary_switches)
}
