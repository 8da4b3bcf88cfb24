//! From the program's instruction to the kernel's handler.

use abi::frame::TrapFrame;

use super::Story;
use crate::strace::Call;
use crate::trace::{crossing::Way, traps};

const REGISTERS: [&str; 6] = ["RDI", "RSI", "RDX", "R10", "R8", "R9"];
const SYSCALL_LENGTH: u64 = 2;

impl Story<'_> {
    pub(super) fn system_call_in(&mut self) {
        let (crossing, kernel) = (self.crossing, self.kernel);
        let (frame, entry, cpu) = (crossing.frame(), &crossing.entry, &kernel.cpu);
        let (call, number) =
            (Call::on_entry(kernel, crossing, self.explainer.style), frame.rax as u32);

        let mut registers = format!("RAX = {} names the call", frame.rax as i64);
        for (index, name) in REGISTERS
            .iter()
            .enumerate()
            .take(if kernel.calls.contains_key(&number) { call.kinds.len() } else { 0 })
        {
            let (raw, meaning) = (format!("{:#x}", call.values[index]), call.argument(index));
            let is_plain = meaning == raw || meaning == call.values[index].to_string();
            registers += &if is_plain {
                format!(", {name} = {meaning}")
            } else {
                format!(", {name} = {raw} ({meaning})")
            };
        }
        let instruction =
            self.explainer.places.instruction(crossing, frame.rip.wrapping_sub(SYSCALL_LENGTH));
        self.program(format!("Runs {instruction}. {registers}."));
        self.cpu(format!(
            "Copies RIP ({:#x}) into RCX and RFLAGS ({:#x}) into R11, clears the flags in SFMASK ({:#x}), changes CS from {:#x} to {:#x}, \
             which is ring {}, loads SS to match, and jumps to LSTAR ({:#x}). It does not change stacks.",
            frame.rcx, frame.r11, cpu.sfmask, frame.cs, entry.kernel_cs, entry.kernel_cs & 3, cpu.lstar
        ));
        self.stub("syscall_entry", format!(
            "The stub leaves the program's stack (RSP {:#x}) for the thread's kernel stack ({:#x}), and pushes every register there: the trap frame, at {:#x}. {}",
            frame.rsp, self.stack_top(), entry.kernel_rsp, self.page_table()
        ));

        match kernel.calls.get(&number) {
            Some(known) => {
                self.kernel(
                    "syscall/mod.rs dispatch",
                    format!(
                        "{number} is below {}, the table's size, and slot {number} holds {}.",
                        kernel.slots, known.name
                    ),
                );
                self.kernel(&known.handler, format!("Calls {}.", known.handler));
            }
            None if number < kernel.slots => self
                .kernel("syscall/mod.rs dispatch", format!("Slot {number} of the table is empty.")),
            None => self.kernel(
                "syscall/mod.rs dispatch",
                format!("{number} is past the end of the table, which has {} slots.", kernel.slots),
            ),
        }
    }

    pub(super) fn trap_in(&mut self) {
        let (crossing, entry) = (self.crossing, &self.crossing.entry);
        let (frame, (short, long)) =
            (crossing.frame(), traps::vector_name(crossing.frame().vector));
        let (gate, _) = self.kernel.gate(frame.vector);
        let instruction = self.explainer.places.instruction(crossing, frame.rip);
        if !frame.is_from_ring3() {
            self.kernel(
                "process/scheduler.rs idle",
                "No thread can run, so the CPU is halted, with interrupts on.".into(),
            );
            self.cpu(format!("Gets vector {} from {long}. It is in ring 0 already, so it keeps its stack, and jumps through the IDT to {gate:#x}.", frame.vector));
            return self.kernel("trap.rs interrupt", "Acknowledges the interrupt, and sees whether it has given a thread something to do.".into());
        }

        let stack = if entry.user_cr3.is_some() {
            "a small entry stack".into()
        } else {
            format!("the kernel stack ({:#x})", self.stack_top())
        };
        let event = if crossing.way() == Way::Exception {
            self.program(format!("Runs {instruction}."));
            let error =
                traps::error_code(entry).map_or(String::new(), |text| format!(", with {text}"));
            format!("Raises {short}, {long}, vector {}{error}.", frame.vector)
        } else {
            self.program(format!("Is about to run {instruction}. It has asked for nothing."));
            format!("Gets vector {} from {long}, between two instructions.", frame.vector)
        };
        self.cpu(format!(
            "{event} Takes {stack} from the TSS, and pushes SS {:#x}, RSP {:#x}, RFLAGS {:#x}, CS {:#x} and RIP {:#x} on it. \
             Changes CS to {:#x}, which is ring {}, and jumps to {gate:#x}, as gate {} of the IDT says.",
            frame.ss, frame.rsp, frame.rflags, frame.cs, frame.rip, entry.kernel_cs, entry.kernel_cs & 3, frame.vector
        ));
        self.stub("trap_stubs", format!("The stub pushes the vector and the other registers, which completes the trap frame at {:#x}. {}", entry.kernel_rsp, self.page_table()));
        if crossing.way() == Way::Interrupt {
            self.kernel(
                "trap.rs interrupt",
                "Acknowledges the interrupt, and notes that there is work to do before going back."
                    .into(),
            );
        }
    }

    fn stack_top(&self) -> u64 {
        self.crossing.entry.kernel_rsp.wrapping_add(size_of::<TrapFrame>() as u64)
    }

    fn page_table(&self) -> String {
        let entry = &self.crossing.entry;
        match entry.user_cr3 {
            Some(user) => format!(
                "Before that it changes CR3 from {user:#x} to {:#x}, since the program's page table has no kernel stack in it.",
                entry.cr3
            ),
            None => format!(
                "CR3 stays {:#x}: the kernel is in the program's own page table.",
                entry.cr3
            ),
        }
    }

    /// With page-table isolation, the stubs are those of pti.s.
    pub(super) fn stub(&mut self, label: &str, text: String) {
        let file = if self.crossing.entry.user_cr3.is_some() { "pti.s pti_" } else { "entry.s " };
        self.kernel(&format!("arch/{file}{label}"), text);
    }
}
