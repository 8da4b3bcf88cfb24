//! Mistakes that a run in QEMU can survive, and that would show on a real CPU or in a longer run.

use std::ops::Range;

use crate::inspect::{Descriptor, History, Snapshot};

pub fn warnings(machine: &Snapshot, history: &History) -> Vec<String> {
    let cpu = &machine.registers;
    if !cpu.is_long_mode() {
        return Vec::new();
    }
    let mut all = about_syscall(machine, history);
    for (offset, _) in machine.descriptors(cpu).iter().filter(|(_, code)| code.has_l_and_d()) {
        all.push(format!(
            "the code segment at {offset:#x} in the GDT has both the L and the D bit. QEMU loads it, but a real \
             CPU raises #GP. Clear D"
        ));
    }
    let is_global = |index: &u64| machine.memory.entry(cpu.cr3, *index) & 0x101 == 0x101;
    all.extend((0..512).find(is_global).map(|index| {
        format!(
            "entry {index} of the level 4 page table has the GLOBAL bit. QEMU ignores it there, but an AMD CPU \
             raises a page fault"
        )
    }));
    all.extend(upside_down_stack(machine));
    all.extend(
        history.misplaced_interrupt.as_ref().and_then(|it| super::cause(machine, history, it)),
    );
    // A vector that came twice was acknowledged once. Its handler may have ended the run the second time.
    if !history.is_triple_fault && history.interrupts.values().any(|count| *count == 1) {
        all.extend(super::hang::unacknowledged(machine, history));
    }
    all
}

/// A stack in the TSS that starts at the wrong end of its array overwrites whatever lies below. Only the kernel's
/// symbols can show that, and only if the array has "stack" in its name.
pub fn upside_down_stack(machine: &Snapshot) -> Option<String> {
    let (cpu, stacks) = (&machine.registers, machine.kernel()?.variables_with("stack"));
    (0..8).filter(|_| cpu.task.selector != 0).find_map(|ist| {
        let top = machine.stack_in_tss(cpu, ist)?;
        let (name, _) = stacks.iter().find(|(_, range)| range.start == top && range.end - top >= 1024)?;
        // It may be the top of the stack before. A label in assembly has no size, and so may be that stack too.
        let is_a_top = |range: &Range<u64>| range.start <= top && (range.is_empty() || range.end == top);
        let slot = if ist == 0 { "RSP0".into() } else { format!("IST{ist}") };
        (!stacks.iter().any(|(_, range)| is_a_top(range))).then(|| {
            format!(
                "{slot} in the TSS is the lowest address of {name}. A stack grows down, so it overwrites what lies \
                 below that. Use the address of its end"
            )
        })
    })
}

fn about_syscall(machine: &Snapshot, history: &History) -> Vec<String> {
    let (cpu, mut all) = (&machine.registers, Vec::<String>::new());
    let Some(msrs) = machine.msrs().filter(|msrs| cpu.allows_syscall() && msrs.lstar != 0) else {
        return all;
    };
    let (entry, exit) = ((msrs.star >> 32) as u16, (msrs.star >> 48) as u16);
    // Each is an instruction, a segment register, the selector that it gets, and its ring.
    let mut loads = vec![("syscall", "CS", entry, 0), ("syscall", "SS", entry.wrapping_add(8), 0)];
    // A kernel that always returns by `iretq` has no use for this half.
    if exit != 0 {
        loads.push(("sysretq", "CS", exit.wrapping_add(16) | 3, 3));
        loads.push(("sysretq", "SS", exit.wrapping_add(8) | 3, 3));
    }
    let mismatch = |(instruction, register, selector, ring): (&str, &str, u16, u8)| {
        let (found, is_code) = (machine.descriptor(cpu, selector), register == "CS");
        let is_right = |it: Descriptor| {
            it.ring() == ring && if is_code { it.is_code() } else { it.is_writable_data() }
        };
        (!found.is_some_and(is_right)).then(|| {
            format!(
                "STAR makes `{instruction}` load {register} with {selector:#x}. That entry of the GDT should be {} for \
                 ring {ring}, and is {}. The CPU does not check this at once, but `iretq` does after the next interrupt",
                if is_code { "code" } else { "data" },
                found.map_or("missing".into(), Descriptor::describe)
            )
        })
    };
    all.extend(
        loads.into_iter().find_map(mismatch).filter(|_| machine.descriptor(cpu, 0).is_some()),
    );

    if all.is_empty() && exit != 0 && exit & 3 != 3 {
        all.push(format!(
            "the selector in STAR for `sysretq` is {exit:#x}, without the RPL bits. QEMU adds them to SS, but an \
             AMD CPU does not, and then `iretq` faults after the next interrupt. Use {:#x}",
            exit | 3
        ));
    }
    if msrs.sfmask & 0x200 == 0 && history.ring_3_had_interrupts_on {
        all.push(
            "SFMASK does not clear IF, so an interrupt can come just after `syscall`, in ring 0 and on the \
             program's stack. That is rare in QEMU, and a real CPU will meet it"
                .into(),
        );
    }
    if msrs.sfmask >> 32 != 0 {
        all.push(format!(
            "SFMASK is {:#x}. Its top 32 bits are reserved: QEMU accepts them, but a real CPU may raise #GP",
            msrs.sfmask
        ));
    }
    all
}
