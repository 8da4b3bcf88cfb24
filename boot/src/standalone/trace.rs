//! Follows each change of ring, and puts it into words.
//!
//! QEMU logs exceptions and interrupts. It does not log `syscall` or a return, so those have breakpoints.

use anyhow::Result;
use iced_x86::Mnemonic;

use super::{Sites, stub::Stub};
use crate::diagnosis;
use crate::inspect::{Exception, History, Registers, Snapshot, Source, instruction};

pub struct Tracer {
    machine: Snapshot,
    syscall_entry: Option<u64>,
}

impl Tracer {
    pub fn new(machine: Snapshot, stub: &mut Stub) -> Result<Tracer> {
        let mut tracer = Tracer { machine, syscall_entry: None };
        tracer.add_breakpoints(stub).map(|()| tracer)
    }

    /// One on an exception's handler lets us read the page table before the handler changes it.
    fn add_breakpoints(&mut self, stub: &mut Stub) -> Result<()> {
        let Sites { iret, sysret, syscall, handlers } = Sites::find(&self.machine);
        self.syscall_entry = syscall;
        let handlers =
            handlers.into_iter().filter(|(vector, _)| *vector < 32).map(|(_, address)| address);
        let mut all = iret.into_iter().chain(sysret).chain(syscall).chain(handlers);
        all.try_for_each(|address| stub.break_at(address))
    }

    /// Takes the machine past the breakpoint that it is at, and returns the crossing that was there.
    pub fn pass_breakpoint(&mut self, stub: &mut Stub) -> Result<Option<String>> {
        self.machine.refresh()?;
        let before = self.machine.registers.clone();
        let found = self.machine.instruction_at(&before, before.pc);
        let call = (Some(before.pc) == self.syscall_entry).then(|| {
            let from = self.machine.locate(&before, before.get("rcx").wrapping_sub(2));
            format!("ring 3 -> 0  `syscall` at {from}, with {}", arguments(&before))
        });
        // A step over `hlt` would never end.
        if found.is_some_and(|it| it.mnemonic() == Mnemonic::Hlt) {
            return stub.remove_breakpoint(before.pc).map(|()| call);
        }
        stub.step()?;
        self.machine.refresh()?;

        let cpu = &self.machine.registers;
        if cpu.ring <= before.ring {
            return Ok(call);
        }
        let (text, result) =
            (found.as_ref().map_or("?".into(), instruction::text), cpu.get("rax") as i64);
        let result =
            if result.abs_diff(0) < 4096 { result.to_string() } else { format!("{result:#x}") };
        let to = self.machine.locate(cpu, cpu.pc);
        let back =
            format!("ring {} -> {}  `{text}` to {to}, with RAX {result}", before.ring, cpu.ring);
        // The tables are ready by now, but `syscall` may be enabled only later.
        if self.syscall_entry.is_none() {
            self.add_breakpoints(stub)?;
        }
        Ok(Some(call.into_iter().chain([back]).collect::<Vec<String>>().join("\n")))
    }

    /// None for what neither changes the ring nor is an exception.
    pub fn exception(&mut self, history: &History, taken: &Exception) -> Result<Option<String>> {
        let cpu = &taken.registers;
        if taken.source != Source::Cpu && cpu.ring == 0 {
            return Ok(None);
        }
        self.machine.refresh()?;
        let machine = &self.machine;
        let mut text =
            format!("ring {} -> 0  {} at {}", cpu.ring, taken.name(), machine.locate(cpu, cpu.pc));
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
