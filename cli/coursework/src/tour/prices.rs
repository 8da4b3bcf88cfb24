//! Lessons on what a crossing costs.

use abi::{Arch, trace::Event};
use anyhow::Result;

use super::stage::{Scene, Stage, expect, found};
use running::options::RunOptions;
use running::recording::{Recording, Script, record};
use running::style::duration;
use showing::bench::{self, Figures, Method, report::grouped};

pub fn cost(stage: &mut Stage) -> Result<()> {
    stage.say("How much more does a system call cost than a function call? We time a few things, keeping the fastest of many tries, and then count their instructions.")?;
    let rows = ["function", "clock-vdso", "getppid", "page-fault", "pipe", "fork"];
    let (times, counts) = (
        bench::on_ringside(stage.arch(), &rows, Method::Fastest)?,
        bench::on_ringside(stage.arch(), &rows, Method::Count)?,
    );
    let real = bench::on_host(&rows, Method::Fastest).ok();
    let ratio = |times: &Figures, row: &str| grouped(times[row].least / times["function"].least);
    let mut table = format!(
        "{:<11}{:>16}{:>10}{:>14}{}\n",
        "",
        "function calls",
        "time",
        "instructions",
        if real.is_some() { " | function calls on your real CPU and Linux" } else { "" }
    );
    for row in rows {
        let host =
            real.as_ref().map_or(String::new(), |real| format!(" | {:>14}", ratio(real, row)));
        table += &format!(
            "{row:<11}{:>16}{:>10}{:>14}{host}\n",
            ratio(&times, row),
            duration(times[row].least),
            grouped(counts[row].least)
        );
    }
    stage.show(&table)?;
    expect(
        rows.windows(2).all(|pair| counts[pair[0]].least < counts[pair[1]].least),
        "each row to take more instructions than the last",
    )?;
    let on_host = real.map_or(String::new(), |real| {
        format!(" On your real CPU, under Linux, it was {}.", ratio(&real, "getppid"))
    });
    stage.say(&format!(
        "The cheapest system call took as long as {} function calls, at an emulator's prices, which are not a CPU's.{on_host} Don't be misled by the {} instructions: two of them are `{}` and `{}`, and on a real CPU each takes many tens of cycles, because it drains the pipeline. Defences against speculation add more, and the kernel's work pushes the program's data out of the caches. `ringside {}bench` has the full table.",
        ratio(&times, "getppid"), grouped(counts["getppid"].least), stage.words().call, stage.words().way_back, stage.target.arch_option()
    ))
}

pub fn ptrace(stage: &mut Stage) -> Result<()> {
    stage.say("strace is an ordinary program. It uses the ptrace call to have the kernel stop another at every system call. This program does the same to a child that calls getppid: first once, with the crossings shown, and then a thousand times for the clock.")?;
    let run = stage.run(&Scene::new("ptrace 1", "getppid,ptrace,switch"))?;
    let traced = *found(run.calls("getppid").last(), "a call of getppid")?;
    stage.point_at(traced)?;
    let away = |event: &&Event| matches!(event, Event::Switch { to, preempted: false, .. } if *to != traced.tid);
    let stops = traced.events().filter(away).count();
    expect(stops == 2 && run.output.contains(": 3 stops"), "two stops in the one call")?;
    stage.run(&Scene::new("ptrace 1000", ""))?;
    stage.say(&format!("The child stopped {stops} times inside one call: on the way in and on the way out. Each stop is a context switch to the tracer and another back, and the tracer makes calls of its own to wait and to resume. `ringside trace` costs less, because the kernel just takes notes."))
}

pub fn pti(stage: &mut Stage) -> Result<()> {
    if stage.arch() != Arch::X86_64 {
        return stage.say("This kernel has page-table isolation on x86-64 only, so the tour passes over this lesson. To take it: `ringside tour pti`.");
    }
    stage.say("In 2018 it came out that many CPUs would read a forbidden page for an instant before refusing, and so leak it: Meltdown. The cure, page-table isolation, takes the kernel out of the page table while a program runs. We load from the kernel without it, and with it.")?;
    let with = |pti: bool, icount: bool, scene: Scene<'static>| Scene {
        options: RunOptions { pti, icount, ..RunOptions::default() },
        ..scene
    };
    let mut is_present = Vec::new();
    for pti in [false, true] {
        let scene = with(pti, false, Scene::new("pti 1", "none").with_refusals());
        is_present.extend(
            stage
                .run(&Scene { last_line: Some("load from"), ..scene })?
                .faults()
                .iter()
                .map(|fault| (fault.machine().is_page_present)(&fault.entry)),
        );
    }
    expect(
        is_present == [true, false],
        "the page to be present without isolation, and absent with it",
    )?;

    let price = |pti: bool, icount: bool| {
        cost_of_getppid(&record(
            &with(pti, icount, Scene::new("pti 5000", "")).job(stage.arch())?,
            Script::default(),
        )?)
    };
    let (times, counts) =
        ([price(false, false)?, price(true, false)?], [price(false, true)?, price(true, true)?]);
    stage.show(&format!(
        "getppid        time  instructions\nwithout  {:7} ns  {:12}\nwith     {:7} ns  {:12}",
        times[0], counts[0], times[1], counts[1]
    ))?;
    expect(counts[1] > counts[0], "isolation to take more instructions")?;
    stage.say(&format!(
        "Without isolation the page is there but forbidden; with it there is nothing to leak. The price is two changes of CR3 in every crossing: only {} more instructions, but {:.0} times the time here, because each change empties the TLB. This kernel does not tag the TLB's entries with their address space (PCID), and an emulator is slow to fill it again. Linux on a real CPU uses the tags and loses far less, and newer CPUs need no isolation.",
        counts[1] - counts[0], times[1] as f64 / times[0] as f64
    ))
}

fn cost_of_getppid(run: &Recording) -> Result<u64> {
    found(
        run.output
            .split_once("getppid: ")
            .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()),
        "a time for getppid",
    )
}
