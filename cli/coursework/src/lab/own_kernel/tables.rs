//! Judges the CPU's tables and registers, as they are when a run has ended. Any layout that works is right.

use boot::diagnosis::{bad_stack, upside_down_stack, why_undeliverable};
use boot::inspect::{Access, Descriptor, Exception, Registers, Snapshot, Source};

pub const NAMES: [&str; 6] = ["gdt", "tss", "idt", "kernel pages", "sfmask", "smap"];

/// What was expected, and what is wrong, if anything is.
pub fn judge(name: &str, machine: &Snapshot) -> (&'static str, Option<String>) {
    let cpu = &machine.registers;
    match name {
        "gdt" => ("a GDT with code and data for ring 0 and for ring 3", gdt(machine, cpu)),
        "tss" => (
            "a TSS with a stack for ring 0",
            bad_stack(machine, cpu, 0).or_else(|| upside_down_stack(machine)),
        ),
        "idt" => ("a handler for each of the CPU's exceptions", idt(machine, cpu)),
        "kernel pages" => {
            ("ring 3 to have no access to the kernel's pages", kernel_pages(machine, cpu))
        }
        "sfmask" => ("SFMASK to clear the flags that would harm the kernel", sfmask(machine)),
        _ => ("SMEP and SMAP to be on", smap(cpu)),
    }
}

fn gdt(machine: &Snapshot, cpu: &Registers) -> Option<String> {
    let all = machine.descriptors(cpu);
    let has = |is_kind: fn(Descriptor) -> bool, ring: u8| {
        all.iter().any(|(_, it)| is_kind(*it) && it.ring() == ring && it.is_present())
    };
    let in_use = |selector: u16| machine.descriptor(cpu, selector).unwrap_or(Descriptor(0));
    let (cs, ss) = (cpu.cs.selector, cpu.ss.selector);
    let problem = if !has(Descriptor::is_64_bit_code, 3) {
        "there is no 64-bit code segment for ring 3".into()
    } else if !has(Descriptor::is_writable_data, 3) {
        "there is no data segment for ring 3".into()
    } else if !has(Descriptor::is_writable_data, 0) {
        "there is no data segment for ring 0".into()
    } else if !in_use(cs).is_64_bit_code() || in_use(cs).ring() != 0 {
        format!("CS is {cs:#x}, which is not 64-bit code for ring 0. Was it loaded after `lgdt`?")
    } else if ss != 0 && !(in_use(ss).is_writable_data() && in_use(ss).ring() == 0) {
        format!("SS is {ss:#x}, which is not data for ring 0. Was it loaded after `lgdt`?")
    } else {
        return None;
    };
    let lines = all
        .iter()
        .skip(1)
        .take(8)
        .map(|(offset, it)| format!("\n  {offset:#04x}: {}", it.describe()));
    Some(format!("{problem}. The GDT has:{}", lines.collect::<String>()))
}

/// The exceptions that a program can cause, and the double fault.
fn idt(machine: &Snapshot, cpu: &Registers) -> Option<String> {
    [0, 1, 3, 6, 8, 11, 12, 13, 14, 16, 17, 19].into_iter().find_map(|vector| {
        let exception =
            Exception { vector, error_code: 0, source: Source::Cpu, registers: cpu.clone() };
        why_undeliverable(machine, &exception).or_else(|| {
            let handler = machine.gate(cpu, vector)?.handler;
            machine.refusal(cpu, handler, Access::Fetch)?;
            Some(format!(
                "gate {vector} has the handler {handler:#x}, which is not the kernel's code"
            ))
        })
    })
}

fn kernel_pages(machine: &Snapshot, cpu: &Registers) -> Option<String> {
    let parts = [
        ("code", cpu.pc),
        ("stack", cpu.sp()),
        ("GDT", cpu.gdt.base),
        ("IDT", cpu.idt.base),
        ("TSS", cpu.task.base),
    ];
    let (part, address) =
        parts.into_iter().find(|(_, address)| machine.walk(cpu, *address).is_user_page())?;
    Some(format!("the kernel's {part}, at {address:#x}, has the USER bit at every level"))
}

fn sfmask(machine: &Snapshot) -> Option<String> {
    let sfmask = machine.msrs()?.sfmask;
    // A stub can clear the other flags itself. These two act before its first instruction.
    let (name, _) = [("IF", 9), ("TF", 8)].into_iter().find(|(_, bit)| sfmask >> bit & 1 == 0)?;
    Some(format!("SFMASK is {sfmask:#x}, and so does not clear {name}"))
}

fn smap(cpu: &Registers) -> Option<String> {
    match (cpu.has_smep(), cpu.has_smap(), cpu.allows_user_access()) {
        (false, ..) => Some("bit 20 of CR4 (SMEP) is clear".into()),
        (_, false, _) => Some("bit 21 of CR4 (SMAP) is clear".into()),
        (.., true) => {
            Some("the AC flag is still set, which switches SMAP off. Is a `clac` missing?".into())
        }
        _ => None,
    }
}
