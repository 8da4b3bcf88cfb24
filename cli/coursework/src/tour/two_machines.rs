//! The lesson that runs one program on both machines.

use abi::trace::Cause;
use anyhow::Result;
use linux_raw_sys::general::{SIGFPE, SIGILL, SIGSEGV};

use super::stage::{Scene, Stage, expect, found};
use running::cpu::{self, Cpu};
use running::crossing::Crossing;
use running::ready;
use running::recording::Recording;
use showing::strace::signals;

#[rustfmt::skip]
const ROWS: [&str; 14] = [
    "write", "  its number", "  its arguments", "  its result", "  the mode",
    "reading the page table", "  the CPU raises", "  the signal",
    "loading from address 0", "  the CPU raises", "  the signal",
    "dividing by zero", "  the CPU raises", "  the signal",
];

pub fn two_machines(stage: &mut Stage) -> Result<()> {
    if let Err(problem) = cpu::ALL.iter().try_for_each(|cpu| ready::check_machine(cpu.arch)) {
        return stage.say(&format!("This lesson needs both machines, and {problem:#}. In a checkout, `./ringside tour two-machines` does that for you."));
    }
    stage.say("One program, built twice, on one kernel, built twice. It makes a call, and its children run a privileged instruction, use a bad pointer, and divide by zero. What differs belongs to the hardware.")?;
    let (mut columns, mut signals) = (Vec::new(), Vec::new());
    for cpu in cpu::ALL {
        let run = stage.run(&Scene {
            machine: Some(cpu.arch),
            ..Scene::new("two-machines", "none").with_refusals()
        })?;
        signals.push(Vec::from_iter(run.faults().iter().filter_map(|fault| fault.signal())));
        columns.push(column(cpu, &run)?);
    }
    let line = |row: &str, left: &str, right: &str| format!("{row:<24}{left:<27}{right}\n");
    let mut table = line("", cpu::ALL[0].name, cpu::ALL[1].name);
    table.extend((0..ROWS.len()).map(|row| line(ROWS[row], &columns[0][row], &columns[1][row])));
    stage.show(&table)?;
    expect(
        signals == [&[SIGSEGV, SIGSEGV, SIGFPE][..], &[SIGILL, SIGSEGV]],
        "three faults on x86-64, and two on ARM64",
    )?;
    stage.say("The idea is the same on both: two modes, a number and arguments in registers, one instruction to cross, and a way in that the kernel chose. The instructions, the numbers, and even what counts as an error are the machine's. A privileged instruction is a protection fault on one and no instruction at all on the other, and only one objects to dividing by zero. The kernel's code differs only in arch/, and in Linux's numbers and layouts.")
}

/// One cell for each of ROWS.
fn column(cpu: &Cpu, run: &Recording) -> Result<Vec<String>> {
    let write = *found(run.calls("write").first(), "a write")?;
    let ((number, _), words) = (found(write.call(), "a call")?, &cpu.words);
    let instruction = |crossing: &Crossing, back: u64| {
        (cpu.disassemble)(&crossing.entry, crossing.entry.pc - back).unwrap_or_default()
    };
    let mut cells = vec![
        instruction(write, cpu.linux.call_length),
        format!("{number} in {}", words.number),
        words.arguments[..3].join(", "),
        format!("{} in {}", found(write.result(), "a result")?, words.result),
        format!("{} to {}", words.user_mode, words.kernel_mode),
    ];
    let faults = run.faults();
    expect(
        faults
            .get(1)
            .is_some_and(|fault| matches!(fault.entry.cause, Cause::PageFault { address: 0, .. })),
        "a fault at address 0",
    )?;
    for fault in &faults {
        let signal = signals::name(found(fault.signal(), "a signal")?);
        cells.extend([instruction(fault, 0), cpu::trap_name(&fault.entry).1.into(), signal]);
    }
    if let Some(answer) = run.output.lines().find(|line| line.starts_with("1 / 0")) {
        cells.extend([answer.into(), "nothing".into(), "none".into()]);
    }
    expect(cells.len() == ROWS.len(), "each child to fault or to answer")?;
    Ok(cells)
}
