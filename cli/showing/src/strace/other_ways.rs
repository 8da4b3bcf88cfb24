//! Exceptions, interrupts and switches, each in one line. strace can't see these.

use abi::trace::{Entry, Event, IDLE, Resolution};

use super::signals;
use running::cpu::{self, Cpu};

/// Such as "`cli` at 0x401000".
fn place(entry: &Entry) -> String {
    let (cpu, pc) = (cpu::of(entry), entry.pc);
    match (cpu.disassemble)(entry, pc) {
        _ if !entry.from_user => format!("in {} at {pc:#x}", cpu.words.kernel_mode),
        _ if (cpu.is_past)(entry) => format!("just before {pc:#x}"),
        Some(instruction) => format!("`{instruction}` at {pc:#x}"),
        None => format!("at {pc:#x}"),
    }
}

fn source(entry: &Entry) -> String {
    format!("{} ({})", cpu::trap_name(entry).0, (cpu::of(entry).trap_number)(entry))
}

pub fn served(how: Resolution) -> &'static str {
    match how {
        Resolution::FreshPage => "mapped a fresh page of zeros",
        Resolution::SharedZeroPage => "mapped the shared page of zeros",
        Resolution::FilePage => "mapped the file's page",
        Resolution::Copied => "mapped a private copy of the page",
        Resolution::MadeWritable => "made the page writable",
    }
}

/// `answer` is the event that says what the kernel did about it.
pub fn exception(entry: &Entry, answer: Option<&Event>) -> String {
    let error =
        (cpu::of(entry).trap_details)(entry).map_or(String::new(), |text| format!(", {text}"));
    let answer = match answer {
        Some(Event::FaultResolved(how)) => served(*how).into(),
        Some(Event::Emulated) => "carried out by the kernel".into(),
        Some(Event::Fixup { resume_at }) => format!("fixed up, resuming at {resume_at:#x}"),
        Some(Event::Signal { info, .. }) => signals::name(info[0] as u32),
        _ => "killed".into(),
    };
    format!("{}, {}{error} -> {answer}", source(entry), place(entry))
}

/// A seeded schedule has stopped a thread after the instruction at `last`.
pub fn step(entry: &Entry, last: u64) -> String {
    let [before, after] = [last, entry.pc].map(|address| {
        let instruction = (cpu::of(entry).disassemble)(entry, address);
        instruction.map_or(format!("{address:#x}"), |text| format!("`{text}` at {address:#x}"))
    });
    format!("between {before} and {after}")
}

pub fn interrupt(entry: &Entry) -> String {
    if entry.from_user {
        format!("{}, before {}", source(entry), place(entry))
    } else {
        format!("{}, while the CPU was idle", source(entry))
    }
}

pub fn thread_name(tid: i32) -> String {
    if tid == IDLE { "idle".into() } else { format!("thread {tid}") }
}

pub fn switch(
    cpu: &Cpu,
    from: i32,
    to: i32,
    preempted: bool,
    old_table: u64,
    new_table: u64,
) -> String {
    let why = if preempted { " (preempted)" } else { "" };
    let memory = if old_table == new_table {
        format!("stays {old_table:#x}")
    } else {
        format!("{old_table:#x} -> {new_table:#x}")
    };
    format!("{}{why} -> {}, {} {memory}", thread_name(from), thread_name(to), cpu.words.page_table)
}
