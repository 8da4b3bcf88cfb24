//! Exceptions, interrupts and switches, each in one line. strace can't see these.

use abi::frame::{TrapFrame, vector};
use abi::trace::{Entry, Event, IDLE, Served};
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter};

use crate::strace::signals;

/// The bits of a page fault's error code.
pub const PRESENT: u64 = 1;
pub const WRITE: u64 = 2;
pub const USER: u64 = 4;
pub const FETCH: u64 = 16;

/// The short name from the CPU's manual, and the long one.
pub fn vector_name(number: u64) -> (&'static str, &'static str) {
    match number {
        vector::DIVIDE_ERROR => ("#DE", "divide error"),
        vector::DEBUG => ("#DB", "debug"),
        vector::BREAKPOINT => ("#BP", "breakpoint"),
        vector::OVERFLOW => ("#OF", "overflow"),
        vector::INVALID_OPCODE => ("#UD", "invalid opcode"),
        vector::DOUBLE_FAULT => ("#DF", "double fault"),
        vector::SEGMENT_NOT_PRESENT => ("#NP", "segment not present"),
        vector::STACK_FAULT => ("#SS", "stack fault"),
        vector::GENERAL_PROTECTION => ("#GP", "general protection"),
        vector::PAGE_FAULT => ("#PF", "page fault"),
        vector::X87_ERROR => ("#MF", "x87 error"),
        vector::ALIGNMENT_CHECK => ("#AC", "alignment check"),
        vector::SIMD_ERROR => ("#XM", "SIMD error"),
        vector::TIMER => ("timer", "the timer"),
        vector::CHANNEL => ("device", "the device that carries input and output"),
        _ if number >= vector::FIRST_INTERRUPT => ("spurious", "no device"),
        _ => ("#??", "exception"),
    }
}

/// After a trap, RIP is already past the instruction. After a fault it still points at it.
pub fn is_trap(frame: &TrapFrame) -> bool {
    matches!(frame.vector, vector::DEBUG | vector::BREAKPOINT | vector::OVERFLOW)
}

pub fn instruction_at(entry: &Entry, address: u64) -> Option<Instruction> {
    let (_, code) = entry.seen.memory.iter().find(|(start, _)| *start == address)?;
    Some(Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode())
        .filter(|instruction| !instruction.is_invalid())
}

pub fn disassemble(instruction: &Instruction) -> String {
    let (mut text, mut formatter) = (String::new(), IntelFormatter::new());
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    formatter.format(instruction, &mut text);
    text
}

/// Such as "`cli` at 0x401000".
pub fn place(entry: &Entry) -> String {
    let rip = entry.frame.rip;
    match instruction_at(entry, rip) {
        _ if !entry.frame.is_from_ring3() => format!("in ring 0 at {rip:#x}"),
        _ if is_trap(&entry.frame) => format!("just before {rip:#x}"),
        Some(instruction) => format!("`{}` at {rip:#x}", disassemble(&instruction)),
        None => format!("at {rip:#x}"),
    }
}

/// None for a vector whose error code the CPU does not push.
pub fn error_code(entry: &Entry) -> Option<String> {
    let code = entry.frame.error_code;
    let pick = |bit: u64, set: &'static str, clear: &'static str| {
        if code & bit != 0 { set } else { clear }
    };
    let meaning = match entry.frame.vector {
        vector::PAGE_FAULT => {
            let access = pick(FETCH, "fetch from", pick(WRITE, "write to", "read of"));
            format!(
                "{} {access} {:#x}, page {}",
                pick(USER, "user", "kernel"),
                entry.cr2,
                pick(PRESENT, "present", "absent")
            )
        }
        vector::SEGMENT_NOT_PRESENT..=vector::GENERAL_PROTECTION if code == 0 => {
            "no segment to blame".into()
        }
        vector::SEGMENT_NOT_PRESENT..=vector::GENERAL_PROTECTION if code & 2 != 0 => {
            "a gate of the IDT".into()
        }
        vector::SEGMENT_NOT_PRESENT..=vector::GENERAL_PROTECTION => {
            format!("entry {} of the {}", code >> 3, pick(4, "LDT", "GDT"))
        }
        _ => return None,
    };
    Some(format!("error code {code:#x} ({meaning})"))
}

pub fn served(how: Served) -> &'static str {
    match how {
        Served::FreshPage => "mapped a fresh page of zeros",
        Served::SharedZeroPage => "mapped the shared page of zeros",
        Served::FilePage => "mapped the file's page",
        Served::Copied => "mapped a private copy of the page",
        Served::MadeWritable => "made the page writable",
    }
}

/// `answer` is the event that says what the kernel did about it.
pub fn exception(entry: &Entry, answer: Option<&Event>) -> String {
    let (short, _) = vector_name(entry.frame.vector);
    let error = error_code(entry).map_or(String::new(), |text| format!(", {text}"));
    let answer = match answer {
        Some(Event::PageServed(how)) => served(*how).into(),
        Some(Event::Emulated) => "carried out by the kernel, since this QEMU gets it wrong".into(),
        Some(Event::Fixup { resume_at }) => format!("fixed up, resuming at {resume_at:#x}"),
        Some(Event::Signal { info, .. }) => signals::name(info[0] as u32),
        _ => "killed".into(),
    };
    format!("{short} (vector {}), {}{error} -> {answer}", entry.frame.vector, place(entry))
}

pub fn interrupt(entry: &Entry) -> String {
    let source = format!("{} (vector {})", vector_name(entry.frame.vector).0, entry.frame.vector);
    if entry.frame.is_from_ring3() {
        format!("{source}, before {}", place(entry))
    } else {
        format!("{source}, while the CPU was idle")
    }
}

pub fn thread_name(tid: i32) -> String {
    if tid == IDLE { "idle".into() } else { format!("thread {tid}") }
}

pub fn switch(from: i32, to: i32, preempted: bool, old_cr3: u64, new_cr3: u64) -> String {
    let why = if preempted { " (preempted)" } else { "" };
    let memory = if old_cr3 == new_cr3 {
        format!("CR3 stays {old_cr3:#x}")
    } else {
        format!("CR3 {old_cr3:#x} -> {new_cr3:#x}")
    };
    format!("{}{why} -> {}, {memory}", thread_name(from), thread_name(to))
}
