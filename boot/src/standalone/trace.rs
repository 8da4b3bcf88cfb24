//! Follows each change of ring, and puts it into words.
//!
//! QEMU logs exceptions and interrupts. It does not log `syscall` or a return, so those have breakpoints.

use anyhow::Result;
use iced_x86::Mnemonic;
use std::collections::HashMap;

use super::{Sites, stub::Stub};
use crate::diagnosis;
use crate::inspect::{Exception, History, Registers, Snapshot, Source, instruction};

pub struct Tracer {
    machine: Snapshot,
    syscall_entry: Option<u64>,
    has_seen_tables: bool,
    /// By page table and address.
    places: HashMap<(u64, u64), String>,
}

impl Tracer {
    pub fn new(machine: Snapshot, stub: &mut Stub) -> Result<Tracer> {
        let mut tracer =
            Tracer { machine, syscall_entry: None, has_seen_tables: false, places: HashMap::new() };
        tracer.add_breakpoints(stub).map(|()| tracer)
    }

    /// One on an exception's handler lets us read the page table before the handler changes it.
    fn add_breakpoints(&mut self, stub: &mut Stub) -> Result<()> {
        let Sites { iret, sysret, syscall, handlers } = Sites::find(&self.machine);
        self.syscall_entry = syscall;
        let handlers = handlers.into_iter().map(|(_, address)| address);
        let mut all = iret.into_iter().chain(sysret).chain(syscall).chain(handlers);
        all.try_for_each(|address| stub.break_at(address))
    }

    /// Takes the machine past the breakpoint that it is at, and returns the crossing that was there.
    pub fn pass_breakpoint(&mut self, stub: &mut Stub) -> Result<Option<String>> {
        self.machine.refresh()?;
        let before = self.machine.registers.clone();
        let mut lines: Vec<String> = Vec::new();
        if Some(before.pc) == self.syscall_entry {
            let from = self.locate(&before, before.get("rcx").wrapping_sub(2));
            lines.push(format!("ring 3 -> 0  `syscall` at {from}, with {}", arguments(&before)));
        }
        let code = self.machine.kernel().and_then(|kernel| kernel.code_at(before.pc));
        let found = code.and_then(|code| instruction::decode(64, code, before.pc));
        if found.is_some_and(|it| it.mnemonic() == Mnemonic::Hlt) {
            // A step over it would never end.
            stub.remove_breakpoint(before.pc)?;
        } else {
            self.step(stub)?;
        }

        let cpu = self.machine.registers.clone();
        if cpu.ring > before.ring {
            let (text, result) =
                (found.as_ref().map_or("?".into(), instruction::text), cpu.get("rax") as i64);
            let result =
                if result.abs_diff(0) < 4096 { result.to_string() } else { format!("{result:#x}") };
            let to = self.locate(&cpu, cpu.pc);
            lines.push(format!(
                "ring {} -> {}  `{text}` to {to}, with RAX {result}",
                before.ring, cpu.ring
            ));
            // The tables are ready by now, but `syscall` may be enabled only later.
            if !self.has_seen_tables || cpu.allows_syscall() != self.syscall_entry.is_some() {
                self.has_seen_tables = true;
                self.add_breakpoints(stub)?;
            }
        }
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }

    /// When an interrupt is due, QEMU may report a step that it has not taken.
    fn step(&mut self, stub: &mut Stub) -> Result<()> {
        let before = self.machine.registers.clone();
        for _ in 0..3 {
            let can_go_on = stub.step()?;
            self.machine.refresh()?;
            if !can_go_on || self.machine.registers != before {
                break;
            }
        }
        Ok(())
    }

    /// Reading memory is slow, so each address of each process is looked up once.
    fn locate(&mut self, cpu: &Registers, address: u64) -> String {
        let look_up = || self.machine.locate(cpu, address);
        self.places.entry((cpu.cr3, address)).or_insert_with(look_up).clone()
    }

    /// None for what neither changes the ring nor is an exception.
    pub fn exception(&mut self, history: &History, taken: &Exception) -> Result<Option<String>> {
        let cpu = &taken.registers;
        if taken.source != Source::Cpu && cpu.ring == 0 {
            return Ok(None);
        }
        self.machine.refresh()?;
        let mut text =
            format!("ring {} -> 0  {} at {}", cpu.ring, taken.name(), self.locate(cpu, cpu.pc));
        let machine = &self.machine;
        if taken.source == Source::Instruction {
            text += &format!(", with {}", arguments(cpu));
        } else if taken.source == Source::Cpu {
            let found = machine.instruction_at(cpu, cpu.pc);
            text.extend(found.map(|it| format!(": `{}`", instruction::text(&it))));
            let cause = diagnosis::cause(machine, history, taken);
            text.extend(
                cause.iter().flat_map(|it| it.lines()).map(|line| format!("\n{:13}{line}", "")),
            );
        }
        Ok(Some(text))
    }
}

fn arguments(cpu: &Registers) -> String {
    let [number, first, second, third] = ["rax", "rdi", "rsi", "rdx"].map(|name| cpu.get(name));
    format!("RAX {}, RDI {first:#x}, RSI {second:#x}, RDX {third:#x}", number as i64)
}
