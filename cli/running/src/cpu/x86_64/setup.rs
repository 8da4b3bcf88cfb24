//! How the CPU was set up: its tables, and the registers behind `syscall`.

use abi::trace::CpuSetup;
use abi::x86_64::{self, vector};
use goblin::elf::{Elf, section_header::SHN_ABS, sym::STB_GLOBAL};

use super::cpu;
use crate::cpu::{Setting, yes_no};

/// Where the IDT sends a vector, and the least privileged ring that may use it with `int`.
pub(super) fn gate(cpu: &x86_64::CpuSetup, vector: u64) -> (u64, u64) {
    let [low, high] = cpu.idt.get(vector as usize).copied().unwrap_or_default();
    (low & 0xffff | (low >> 48) << 16 | high << 32, low >> 45 & 3)
}

pub fn tables(setup: Option<&CpuSetup>) -> String {
    let cpu = cpu(setup);
    let mut table = format!("GDT at {:#x}\n", cpu.gdt_address);
    // Bit 44 marks code and data, as against the TSS; bit 43 marks code.
    for (index, descriptor) in
        cpu.gdt.iter().enumerate().filter(|(_, descriptor)| *descriptor >> 44 & 1 != 0)
    {
        let kind = if descriptor >> 43 & 1 != 0 { "code" } else { "data" };
        table += &format!(
            "  {:#04x}  {descriptor:016x}  {kind} for ring {}\n",
            8 * index,
            descriptor >> 45 & 3
        );
    }
    table += &format!(
        "  {:#04x}  the TSS, which names the kernel's stack\nIDT at {:#x}\n",
        cpu.task_register, cpu.idt_address
    );
    for (number, name) in [
        (vector::BREAKPOINT, "breakpoint"),
        (vector::GENERAL_PROTECTION, "protection"),
        (vector::PAGE_FAULT, "page fault"),
        (vector::TIMER, "timer"),
    ] {
        let (address, ring) = gate(&cpu, number);
        table +=
            &format!("  {number:4}  {address:016x}  {name}; `int` may use it from ring {ring}\n");
    }
    table += &format!(
        "MSRs\n  STAR    {:016x}  the CS and SS to use on each side\n  LSTAR   {:016x}  where `syscall` jumps\n  SFMASK  {:016x}  the flags that it clears",
        cpu.star, cpu.lstar, cpu.sfmask
    );
    table
}

/// The facts whose names start with `cpu`. `kernel` is its ELF file.
pub fn setting(setup: Option<&CpuSetup>, kernel: &[u8], setting: &Setting) -> Option<String> {
    let cpu = cpu(setup);
    Some(match setting {
        Setting::AllowsSyscall => yes_no(cpu.efer & 1 != 0),
        Setting::EntryCs => format!("{:#x}", cpu.star >> 32 & 0xffff),
        Setting::ReturnCs => format!("{:#x}", ((cpu.star >> 48) + 16) | 3),
        Setting::EntryPoint => {
            // A student may put a label of their own there too.
            let elf = Elf::parse(kernel).ok()?;
            let here = elf.syms.iter().filter(|symbol| {
                symbol.st_value == cpu.lstar && symbol.st_shndx != SHN_ABS as usize
            });
            let symbol = here.max_by_key(|symbol| symbol.st_bind() == STB_GLOBAL);
            let name = symbol.and_then(|symbol| elf.strtab.get_at(symbol.st_name));
            name.map_or(format!("{:#x}", cpu.lstar), String::from)
        }
        Setting::Clears(bit) => yes_no(cpu.sfmask >> bit & 1 != 0),
        Setting::SetsPan => return None,
    })
}

/// The values behind those facts, for the quiz.
pub fn evidence(setup: Option<&CpuSetup>) -> String {
    let x86_64::CpuSetup { efer, star, lstar, sfmask, .. } = cpu(setup);
    format!("EFER {efer:#x}, STAR {star:#x}, LSTAR {lstar:#x}, SFMASK {sfmask:#x}")
}
