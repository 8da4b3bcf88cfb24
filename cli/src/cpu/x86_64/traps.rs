//! What an exception or an interrupt is called, and what the CPU said about it.

use abi::trace::{Cause, Entry};
use abi::x86_64::vector;
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter};

use super::frame;

/// The bits of a page fault's error code.
const PRESENT: u64 = 1;
const WRITE: u64 = 2;
const USER: u64 = 4;
const FETCH: u64 = 16;

fn number(entry: &Entry) -> u64 {
    frame(entry).vector
}

pub fn name(entry: &Entry) -> (&'static str, &'static str) {
    vector_name(number(entry))
}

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
        vector::DISK => ("disk", "the disk"),
        vector::CHANNEL => ("device", "the device that carries input and output"),
        _ if number >= vector::FIRST_INTERRUPT => ("spurious", "no device"),
        _ => ("#??", "exception"),
    }
}

/// After a trap, RIP is already past the instruction. After a fault it still points at it.
pub fn is_trap(entry: &Entry) -> bool {
    matches!(number(entry), vector::DEBUG | vector::BREAKPOINT | vector::OVERFLOW)
}

/// Was a page fault about a page that is in the page table?
pub fn is_page_present(entry: &Entry) -> bool {
    number(entry) == vector::PAGE_FAULT && frame(entry).error_code & PRESENT != 0
}

pub(super) fn instruction_at(entry: &Entry, address: u64) -> Option<Instruction> {
    let (_, code) = entry.seen.memory.iter().find(|(start, _)| *start == address)?;
    Some(Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode())
        .filter(|instruction| !instruction.is_invalid())
}

pub fn disassemble(entry: &Entry, address: u64) -> Option<String> {
    let instruction = instruction_at(entry, address)?;
    let (mut text, mut formatter) = (String::new(), IntelFormatter::new());
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    formatter.format(&instruction, &mut text);
    Some(text)
}

/// None for a vector whose error code the CPU does not push.
pub fn error_code(entry: &Entry) -> Option<String> {
    let code = frame(entry).error_code;
    let pick = |bit: u64, set: &'static str, clear: &'static str| {
        if code & bit != 0 { set } else { clear }
    };
    let meaning = match number(entry) {
        _ if let Cause::PageFault { address, .. } = entry.cause => {
            let access = pick(FETCH, "fetch from", pick(WRITE, "write to", "read of"));
            format!(
                "{} {access} {:#x}, page {}",
                pick(USER, "user", "kernel"),
                address,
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
