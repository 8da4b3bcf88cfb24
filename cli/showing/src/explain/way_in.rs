//! From the program's instruction to the kernel's handler.

use abi::trace::{Access, Cause};

use super::Story;
use crate::strace::Call;
use running::crossing::Way;

const DISPATCH: &str = "kernel/src/trap.rs dispatch";
const INTERRUPT: &str = "kernel/src/trap.rs interrupt";

impl Story<'_> {
    pub(super) fn system_call_in(&mut self, given: u64) {
        let (crossing, kernel, number) = (self.crossing, self.kernel, given as u32);
        let call = Call::on_entry(kernel, crossing, self.explainer.style);
        let count = if kernel.calls.contains_key(&number) { call.kinds.len() } else { 0 };
        let cpu = crossing.machine();
        let mut registers = format!("{} = {} names the call", cpu.words.number, given as i64);
        for (index, name) in cpu.words.arguments.iter().enumerate().take(count) {
            let (raw, meaning) = (format!("{:#x}", call.values[index]), call.argument(index));
            let is_plain = meaning == raw || meaning == call.values[index].to_string();
            registers += &if is_plain {
                format!(", {name} = {meaning}")
            } else {
                format!(", {name} = {raw} ({meaning})")
            };
        }
        let at = crossing.entry.pc.wrapping_sub(cpu.linux.call_length);
        let instruction = self.explainer.places.instruction(crossing, at);
        self.program(format!("Runs {instruction}. {registers}."));
        self.machine((cpu.call_in)(kernel.cpu.as_ref(), &crossing.entry));

        let slots = kernel.slots;
        match kernel.calls.get(&number) {
            Some(known) => {
                let name = &known.name;
                self.kernel(DISPATCH, format!("{number} is below {slots}, the table's size, and slot {number} holds {name}."));
                self.kernel(&known.handler, format!("Calls {}.", known.handler));
            }
            None if number < slots => {
                self.kernel(DISPATCH, format!("Slot {number} of the table is empty."))
            }
            None => self.kernel(
                DISPATCH,
                format!("{number} is past the end of the table, which has {slots} slots."),
            ),
        }
    }

    pub(super) fn trap_in(&mut self) {
        let (crossing, entry) = (self.crossing, &self.crossing.entry);
        let instruction = self.explainer.places.instruction(crossing, entry.pc);
        if !entry.from_user {
            self.kernel(
                "kernel/src/idle.rs idle",
                "No thread can run, so the CPU is halted, until an interrupt comes.".into(),
            );
        } else if matches!(entry.cause, Cause::PageFault { access: Access::Execute, .. }) {
            let places = &mut self.explainer.places;
            let function =
                places.function(&crossing.regions, entry.pc) + &places.called_from(crossing);
            self.program(format!("Needs its next instruction, from {:#x}{function}.", entry.pc));
        } else if let Cause::Step { last } = entry.cause {
            let [last, next] =
                [last, entry.pc].map(|address| self.explainer.places.code_at(crossing, address));
            self.program(format!("Runs {last}. Next would come {next}."));
        } else if crossing.way() == Way::Exception {
            self.program(format!("Runs {instruction}."));
        } else {
            self.program(format!("Is about to run {instruction}. It has asked for nothing."));
        }
        self.machine((crossing.machine().trap_in)(self.kernel.cpu.as_ref(), entry));
        if !entry.from_user {
            self.kernel(INTERRUPT, "Acknowledges the interrupt, and sees whether it has given a thread something to do.".into());
        } else if matches!(entry.cause, Cause::Step { .. }) && crossing.way() == Way::Interrupt {
            self.kernel(
                "kernel/src/sched/seeded/mod.rs is_false_alarm",
                "The schedule had set the timer to fire at this instruction, which ends the thread's time slice.".into(),
            );
        } else if crossing.way() == Way::Interrupt {
            self.kernel(
                INTERRUPT,
                "Acknowledges the interrupt, and notes that there is work to do before going back."
                    .into(),
            );
        }
    }
}
