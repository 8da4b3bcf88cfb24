//! What an exception or an interrupt is called, and what the CPU said about it.

use abi::trace::{Cause, Entry};
use abi::x86_64::vector;
use boot::inspect::{self, instruction};
use iced_x86::Instruction;

use super::frame;

/// A bit of a page fault's error code.
const PRESENT: u64 = 1;

fn number(entry: &Entry) -> u64 {
    frame(entry).vector
}

pub fn name(entry: &Entry) -> (&'static str, &'static str) {
    vector_name(number(entry))
}

/// The short name from the CPU's manual, and the long one.
pub fn vector_name(number: u64) -> (&'static str, &'static str) {
    match number {
        vector::TIMER => ("timer", "the timer"),
        vector::DISK => ("disk", "the disk"),
        vector::CHANNEL => ("device", "the device that carries input and output"),
        _ if number >= vector::FIRST_INTERRUPT => ("spurious", "no device"),
        _ => inspect::exception_name(number),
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
    instruction::decode(64, code, address)
}

pub fn disassemble(entry: &Entry, address: u64) -> Option<String> {
    instruction_at(entry, address).as_ref().map(instruction::text)
}

/// None for a vector whose error code the CPU does not push.
pub fn error_code(entry: &Entry) -> Option<String> {
    let address = if let Cause::PageFault { address, .. } = entry.cause { address } else { 0 };
    inspect::describe_error_code(number(entry), frame(entry).error_code, address)
}
