//! Why the CPU can't get to a handler. These are its own checks, in its own order.

use super::page_fault::describe;
use super::return_frame::{find_segment, gdt_on_stack};
use crate::inspect::{Access, Exception, Refusal, Registers, Snapshot, Source};

/// None if nothing is in the way.
pub fn why_undeliverable(machine: &Snapshot, exception: &Exception) -> Option<String> {
    let (cpu, vector) = (&exception.registers, exception.vector);
    if !cpu.is_long_mode() {
        return no_idt(cpu);
    }
    let Some(gate) = machine.gate(cpu, vector).filter(|_| no_idt(cpu).is_none()) else {
        return no_idt(cpu).or_else(|| Some(unreadable_gate(cpu, vector)));
    };
    let (kind, selector) = (gate.descriptor.kind(), gate.selector);
    if gate.handler == 0 && !gate.descriptor.is_present() {
        return Some(format!(
            "gate {vector} of the IDT is empty: there is no handler for this vector"
        ));
    }
    if !matches!(kind, 14 | 15) {
        return Some(format!(
            "gate {vector} of the IDT has type {kind:#x}. It must be 0xe (an interrupt gate) or 0xf (a trap gate)"
        ));
    }
    if exception.source == Source::Instruction && gate.descriptor.ring() < cpu.ring {
        return Some(format!(
            "gate {vector} of the IDT has DPL {}, so it is closed to ring {}. A gate needs DPL 3 for a program to use it with `int`",
            gate.descriptor.ring(),
            cpu.ring
        ));
    }
    if !gate.descriptor.is_present() {
        return Some(format!("gate {vector} of the IDT has a handler, but lacks the present bit"));
    }
    let problem = match find_segment(machine, cpu, selector) {
        Ok(code) if code.is_64_bit_code() && code.ring() <= cpu.ring => None,
        Ok(other) => {
            Some(format!("which is {}. It must be 64-bit code for ring 0", other.describe()))
        }
        Err(problem) => Some(problem),
    };
    if let Some(problem) = problem {
        let hint = gdt_on_stack(cpu);
        return Some(format!(
            "gate {vector} of the IDT has the selector {selector:#x}, {problem}{hint}"
        ));
    }

    if gate.ist != 0 || cpu.ring != 0 {
        return bad_stack(machine, cpu, gate.ist);
    }
    let problem = bad_top(machine, cpu, cpu.sp())?;
    let remedy = if vector == 8 { ". Gate 8 names no stack of its own (IST)" } else { "" };
    Some(format!("the CPU can't push its frame. RSP is {:#x}, {problem}{remedy}", cpu.sp()))
}

/// The BIOS leaves its own table at address 0, and boot loaders leave one with no entries.
fn no_idt(cpu: &Registers) -> Option<String> {
    let (base, limit) = (cpu.idt.base, cpu.idt.limit);
    (base == 0 || limit == 0).then(|| {
        format!(
            "there is no IDT: its register has base {base:#x} and limit {limit:#x}. Either `lidt` has not run, \
             or it was not given the address of a 2-byte limit followed by the base"
        )
    })
}

fn unreadable_gate(cpu: &Registers, vector: u8) -> String {
    let (base, limit, needed) = (cpu.idt.base, cpu.idt.limit, 16 * u64::from(vector) + 15);
    if needed > limit {
        format!(
            "the IDT is too short for gate {vector}: its limit is {limit:#x}, and must be at least {needed:#x}. \
             A gate has 16 bytes"
        )
    } else {
        format!("the IDT, at {base:#x}, is not mapped in the page table at CR3 {:#x}", cpu.cr3)
    }
}

/// What is wrong with RSP0, for an `ist` of 0, or with that slot of the interrupt stack table.
pub fn bad_stack(machine: &Snapshot, cpu: &Registers, ist: u8) -> Option<String> {
    let name = if ist == 0 { "RSP0".into() } else { format!("IST{ist}") };
    let task = cpu.task;
    if task.selector & !3 == 0 {
        let stack = if ist == 0 { "ring 0 stack".into() } else { name };
        return Some(format!(
            "the task register was never loaded with `ltr`, so there is no TSS, and the CPU has no {stack}"
        ));
    }
    let Some(top) = machine.stack_in_tss(cpu, ist) else {
        return Some(if machine.word(cpu, task.base).is_some() {
            format!(
                "the TSS's limit, {:#x}, is too small for it to have {name}. It should be 0x67",
                task.limit
            )
        } else {
            let hint = truncation(machine, cpu, task.base);
            format!(
                "the TSS's descriptor gives its address as {:#x}, which is not mapped{hint}",
                task.base
            )
        });
    };
    let problem = bad_top(machine, cpu, top)?;
    let is_usable = |top: Option<u64>| top.is_some_and(|top| bad_top(machine, cpu, top).is_none());
    let other_slot = (1..8).find(|other| is_usable(machine.stack_in_tss(cpu, *other)));
    Some(match other_slot {
        _ if ist == 0
            && top as u32 == 0
            && is_usable(machine.word(cpu, task.base.wrapping_add(8))) =>
        {
            format!(
                "RSP0 in the TSS is {top:#x}, and there is a good stack pointer 4 bytes after it. RSP0 is at \
             offset 4, so the struct must be packed"
            )
        }
        Some(other) if top == 0 && ist != 0 => format!(
            "the gate uses {name} of the TSS, which is 0, while IST{other} has a stack. A gate counts the slots \
             from 1"
        ),
        _ if top == 0 => format!("{name} in the TSS is 0: it was never set to the top of a stack"),
        _ if machine.kernel().is_some_and(|kernel| !kernel.span.contains(&task.base)) => format!(
            "{name} in the TSS is {top:#x}, {problem}. If the TSS is a local variable, it has been overwritten"
        ),
        _ => format!("{name} in the TSS is {top:#x}, {problem}"),
    })
}

/// The CPU pushes up to six words, as ring 0.
fn bad_top(machine: &Snapshot, cpu: &Registers, top: u64) -> Option<String> {
    // SMAP applies to these pushes whatever the flags say.
    let cpu = &Registers { flags: 0, ..cpu.clone() };
    let mut words = [8, 48].into_iter().map(|depth| (top & !15).wrapping_sub(depth));
    let (address, refusal) =
        words.find_map(|at| Some((at, machine.refusal(cpu, at, Access::Write)?)))?;
    let is_above_mapped = machine.refusal(cpu, top.wrapping_add(64), Access::Write).is_none();
    Some(match refusal {
        Refusal::NotCanonical => "which is not a canonical address".into(),
        Refusal::Smap => "which is in a program's page, and SMAP is on".into(),
        Refusal::NotPresent(_) if is_above_mapped => {
            "and the page below this address is not mapped. A stack grows down, so either it has overflowed, or this \
             is its lowest address in place of its highest"
                .into()
        }
        Refusal::NotPresent(_) => "and the page below this address is not mapped".into(),
        _ => format!("where {}", describe(&machine.walk(cpu, address), refusal)),
    })
}

/// A hint, if an address that is not mapped would be with its top 32 bits set.
pub(super) fn truncation(machine: &Snapshot, cpu: &Registers, address: u64) -> String {
    let whole = address | cpu.idt.base & !0xffff_ffff;
    let candidates = [whole, address | !0xffff_ffff];
    match candidates.into_iter().find(|at| address >> 32 == 0 && machine.word(cpu, *at).is_some()) {
        Some(whole) => {
            format!(". But {whole:#x} is mapped, so the top 32 bits were probably left out")
        }
        None => String::new(),
    }
}
