//! Why a kernel that has taken no fault is getting nowhere.

use iced_x86::Register;
use std::time::Duration;

use super::{is_being_handled, why_undeliverable};
use crate::inspect::{Exception, History, Snapshot, Source};

/// Longer than the period of the slowest timer, which is 55 ms.
const QUIET: Duration = Duration::from_millis(150);

pub fn cause(machine: &Snapshot, history: &History) -> Option<String> {
    let cpu = &machine.registers;
    let is_quiet = history.last_at.is_none_or(|then| then.elapsed() > QUIET);
    let last = history.recent.back().map(|series| &series.last);
    let found = machine.instruction_at(cpu, cpu.code_address());

    if cpu.is_halted && !cpu.interrupts_on() {
        return Some(
            "it ran `hlt` with interrupts off. If the kernel has finished, it can end \
             the run by writing 0x10 to port 0xf4"
                .into(),
        );
    }
    if let Some(load) = found.filter(|it| it.op0_register() == Register::CR3)
        && let value = cpu.general[load.op1_register().number()]
        && value >> 52 != 0
    {
        return Some(format!(
            "CR3 needs a physical address, and {value:#x} is a virtual one. A real CPU would raise #GP"
        ));
    }
    if machine.bytes(cpu, cpu.code_address(), 16) == [0; 16] {
        return Some(
            "the memory here is all zeros, so it has jumped to where there is no code".into(),
        );
    }
    if !is_quiet {
        return None;
    }
    if let Some(problem) = unacknowledged(machine, history) {
        return Some(problem);
    }
    if let Some(interrupt) = last.filter(|last| last.source == Source::Device)
        && is_being_handled(machine, interrupt, cpu)
    {
        let then = &interrupt.registers;
        return Some(format!(
            "the handler of {} has not returned. It interrupted {}. If it waits for a lock that the interrupted \
             code holds, that is a deadlock: turn interrupts off while the lock is held",
            interrupt.short_name(),
            machine.locate(then, then.pc)
        ));
    }
    match (cpu.ring, cpu.interrupts_on()) {
        (3, false) => Some(
            "the program runs with interrupts off, so no timer can preempt it. Set IF (0x200) in the RFLAGS \
             that it starts with"
                .into(),
        ),
        (ring, true) if ring == 3 || cpu.is_halted => no_timer(machine),
        (_, false) => {
            let vector = machine.controllers().waiting.filter(|vector| *vector >= 32)?;
            history.interrupts.is_empty().then(|| {
                format!("interrupt {vector} is waiting, but the CPU has never taken one. If this loop needs it, `sti` is missing")
            })
        }
        _ => None,
    }
}

/// An interrupt whose handler has ended, and that its controller still has in service.
pub fn unacknowledged(machine: &Snapshot, history: &History) -> Option<String> {
    let controllers = machine.controllers();
    let has_ended = |vector: &&u8| {
        let mut taken = history.recent.iter().rev().map(|series| &series.last);
        let last = taken.find(|it| it.source == Source::Device && it.vector == **vector);
        **vector >= 32
            && last.is_none_or(|last| !is_being_handled(machine, last, &machine.registers))
    };
    let pic = controllers.pic_in_service.iter().find(has_ended);
    let apic = controllers.apic_in_service.iter().find(has_ended);
    let (vector, controller, remedy) = match (pic, apic) {
        (Some(vector), _) => {
            (vector, "PIC", "write 0x20 to port 0x20, and for IRQs 8 to 15 to port 0xa0 too")
        }
        (_, Some(vector)) => {
            (vector, "local APIC", "write 0 to the APIC's register at offset 0xb0")
        }
        _ => return None,
    };
    let registers = machine.registers.clone();
    let interrupt = Exception { vector: *vector, error_code: 0, source: Source::Device, registers };
    if let Some(why) = why_undeliverable(machine, &interrupt) {
        return Some(format!("interrupt {vector} never reached a handler: {why}"));
    }
    Some(format!(
        "interrupt {vector} was never acknowledged, so the {controller} sends no more. Its handler must send an \
         end of interrupt (EOI): {remedy}"
    ))
}

fn no_timer(machine: &Snapshot) -> Option<String> {
    let controllers = machine.controllers();
    let apic = match (controllers.is_apic_timer_masked, controllers.apic_timer_count) {
        (true, 0) => "has not been set up",
        (true, _) => "is counting, but its entry at offset 0x320 is masked (bit 16)",
        (false, 0) => {
            "is not counting: its initial count was not set, or it was one-shot and has fired"
        }
        (false, _) => return None,
    };
    (controllers.pic_mask & 1 != 0).then(|| {
        format!(
            "no timer can interrupt it. IRQ 0 (vector {}) is masked in the PIC, and the local APIC's timer {apic}",
            controllers.pic_first_vector
        )
    })
}
