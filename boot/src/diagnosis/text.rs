//! The labelled lines that a report is made of.

use crate::inspect::{Exception, Registers, Snapshot, Source, describe_error_code, instruction};

const MOST_CALLERS: usize = 7;
const LABEL_WIDTH: usize = 7;

pub fn present_position(machine: &Snapshot) -> String {
    // A halted CPU is already past its `hlt`.
    let cpu = &machine.registers;
    position(machine, &Registers { pc: cpu.pc.wrapping_sub(cpu.is_halted as u64), ..cpu.clone() })
}

/// The instruction, its source line, and the calls that led to it.
pub fn position(machine: &Snapshot, cpu: &Registers) -> String {
    let address = cpu.code_address();
    let found = machine.instruction_at(cpu, address);
    let text = found.map_or(String::new(), |found| format!(": `{}`", instruction::text(&found)));
    let (mut places, mut label) = (machine.backtrace(cpu), "in");
    // After a call through a bad pointer, the word at RSP is the return address.
    if found.is_none()
        && let Some(next) = machine.word(cpu, cpu.sp())
        && (2..8).any(|length| is_call(machine, cpu, next.wrapping_sub(length), next))
    {
        (places, label) = (machine.backtrace(&Registers { pc: next - 1, ..cpu.clone() }), "from");
    }
    let mut places: Vec<String> = places.iter().map(ToString::to_string).collect();
    places.dedup();
    // Rust's own library would only bury the lines that the reader wrote.
    places.retain(|place| !place.contains("core::") || place.contains(".rs:"));
    let mut lines = labelled("at", &format!("{address:#x}{text}"));
    for place in places.iter().take(1 + MOST_CALLERS) {
        lines += &labelled(std::mem::replace(&mut label, "from"), place);
    }
    lines
}

fn is_call(machine: &Snapshot, cpu: &Registers, start: u64, end: u64) -> bool {
    machine
        .instruction_at(cpu, start)
        .is_some_and(|it| it.is_call_near_indirect() && it.next_ip() == end)
}

pub fn error_code(exception: &Exception) -> String {
    let Exception { vector, error_code, registers, source } = exception;
    let text = describe_error_code((*vector).into(), *error_code, registers.cr2);
    text.filter(|_| *source == Source::Cpu).map_or(String::new(), |text| labelled("with", &text))
}

pub fn cause_or_registers(cause: Option<String>, exception: &Exception) -> String {
    let cpu = &exception.registers;
    let cause = cause.unwrap_or_else(|| {
        let why = if cpu.is_long_mode() { "" } else { ", because the CPU is not in long mode" };
        format!(
            "ringside can't tell{why}. It saw:\n\
             CS {:#x}, SS {:#x}, RSP {:#x}, RFLAGS {:#x}\nCR0 {:#x}, CR3 {:#x}, CR4 {:#x}, EFER {:#x}\n\
             GDT at {:#x} with limit {:#x}, IDT at {:#x} with limit {:#x}",
            cpu.cs.selector, cpu.ss.selector, cpu.sp(), cpu.flags, cpu.cr0, cpu.cr3, cpu.cr4, cpu.efer,
            cpu.gdt.base, cpu.gdt.limit, cpu.idt.base, cpu.idt.limit
        )
    });
    labelled("cause", &cause)
}

pub fn labelled(label: &str, text: &str) -> String {
    format!("{label:<LABEL_WIDTH$}{}\n", text.replace('\n', &format!("\n{:LABEL_WIDTH$}", "")))
}

pub fn numbered(number: usize, title: &str, lines: &str) -> String {
    format!("\n{number}. {title}\n{}", indented(lines))
}

pub fn indented(lines: &str) -> String {
    lines.lines().map(|line| format!("   {line}\n")).collect()
}
