//! Lessons on the crossings that change who runs, or that the program never asked for.

use abi::trace::{Cause, Event};
use anyhow::Result;
use linux_raw_sys::general::SIGSEGV;
use std::collections::BTreeSet;

use super::stage::{Scene, Stage, expect, found};
use running::crossing::{Crossing, Way};
use running::{cpu, recording::Script};

fn switches(crossing: &Crossing) -> impl Iterator<Item = (i32, bool, u64, u64)> {
    crossing.events().filter_map(|event| match event {
        Event::Switch { to, preempted, old_table, new_table } => {
            Some((*to, *preempted, *old_table, *new_table))
        }
        _ => None,
    })
}

pub fn timer(stage: &mut Stage) -> Result<()> {
    stage.say("While a program runs, the kernel does not. So what stops an endless loop? Two children count for ever, and never make a system call.")?;
    let run = stage.run(&Scene::new("timer 30", "irq,switch,kill"))?;
    let is_child = |crossing: &&Crossing| crossing.tid > 2;
    let ticks = run
        .crossings
        .iter()
        .filter(is_child)
        .filter(|crossing| crossing.entry.cause == Cause::Timer);
    stage.point_at(found(ticks.clone().next(), "a tick in a child")?)?;
    let preempted: Vec<i32> = ticks
        .filter(|tick| switches(tick).any(|(_, preempted, ..)| preempted))
        .map(|tick| tick.tid)
        .collect();
    expect(BTreeSet::from_iter(&preempted).len() == 2, "the timer to preempt both children")?;
    expect(
        !run.crossings.iter().filter(is_child).any(|crossing| crossing.way() == Way::SystemCall),
        "no system call from them",
    )?;
    stage.say(&format!("The kernel sets a hardware timer before it lets a program run. Its interrupt took the CPU from a child {} times, between two instructions, and both children made progress. This is why `{}` is privileged: with interrupts off, a loop would own the machine.", preempted.len(), stage.words().interrupts_off))
}

pub fn mode_switch(stage: &mut Stage) -> Result<()> {
    stage.say("Two things get called a switch. We make a call that can be answered at once, and then read from a pipe that is empty until a child writes to it.")?;
    let run = stage.run(&Scene::new("mode-switch", "getppid,read,write,switch"))?;
    let (quick, slow) = (
        *found(run.calls("getppid").first(), "a getppid")?,
        *found(run.calls("read").first(), "a read")?,
    );
    stage.point_at(slow)?;
    // The timer may end the thread's turn on its way out, but that is not the call's doing.
    expect(switches(quick).all(|(_, preempted, ..)| preempted), "getppid not to wait")?;
    let child = found(
        run.crossings
            .iter()
            .find(|crossing| crossing.tid > slow.tid && crossing.start > slow.start),
        "the child to run",
    )?;
    expect(
        switches(slow).next().is_some()
            && child.start < slow.end()
            && child.entry.page_table != slow.entry.page_table,
        "the child to run, with its own page table, during the read",
    )?;
    let (mode, table) = (stage.on("ring", "level"), stage.words().page_table);
    stage.say(&format!(
        "getppid was a mode switch: the {mode} changed, but it was thread {} with {table} {:#x} throughout. The read was a mode switch too, and then it had to wait, so inside it came context switches: thread {} ran, with {table} {:#x}. A context switch costs far more, since here a new page table empties the TLB.",
        quick.tid, quick.entry.page_table, child.tid, child.entry.page_table
    ))
}

pub fn device_interrupt(stage: &mut Stage) -> Result<()> {
    stage
        .say("This program adds up numbers and checks the total. While it does, we type a line.")?;
    let scene = Scene {
        script: Script { input: b"\n", ..Script::default() },
        ..Scene::new("device-interrupt", "poll,ppoll,read").with_refusals()
    };
    let run = stage.run(&scene)?;
    let interrupt = found(
        run.crossings
            .iter()
            .find(|crossing| crossing.entry.cause == Cause::Device && crossing.entry.from_user),
        "the device to interrupt the program",
    )?;
    stage.point_at(interrupt)?;
    let back = found(interrupt.way_back(), "the program to go on")?;
    expect(
        cpu::changed_registers(&interrupt.entry, back).is_empty(),
        "every register to be as it was",
    )?;
    stage.say(&format!("The device interrupted the program just before the instruction at {:#x}. The kernel took the input, and went back to that instruction with every register and flag as it had been. The program could not tell; it learned of the input only when it next asked.", interrupt.entry.pc))
}

pub fn signal(stage: &mut Stage) -> Result<()> {
    stage.say("This program installs a handler for SIGSEGV, and stores to a read-only page. The handler makes the page writable.")?;
    let run =
        stage.run(&Scene::new("signal", "rt_sigaction,mprotect,rt_sigreturn").with_refusals())?;
    let fault = *found(
        run.faults()
            .first()
            .filter(|fault| fault.fault_address().is_some() && fault.signal() == Some(SIGSEGV)),
        "a page fault and SIGSEGV",
    )?;
    stage.point_at(fault)?;
    let (before, handler) = (&fault.entry, found(fault.way_back(), "the handler to run")?);
    let resumed =
        found(run.calls("rt_sigreturn").first().and_then(|call| call.way_back()), "a sigreturn")?;
    expect(
        (resumed.pc, resumed.sp) == (before.pc, before.sp) && run.output.contains("holds 42"),
        "the store to run again, and work",
    )?;
    stage.say(&format!(
        "The kernel never calls a handler, since that would run the program's code in {}. It saved the registers in {} bytes of the program's stack, and returned to {:#x} instead of {:#x}. When the handler was done, sigreturn crossed again to load them back, and the store ran a second time.",
        stage.words().kernel_mode, before.sp.wrapping_sub(handler.sp), handler.pc, before.pc
    ))
}
