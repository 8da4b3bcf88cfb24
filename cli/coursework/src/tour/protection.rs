//! Lessons on what the CPU refuses.

use abi::Arch;
use abi::errno::{EACCES, Errno};
use abi::trace::{Access, Cause, Event, Resolution};
use anyhow::Result;
use linux_raw_sys::general::{SIGFPE, SIGILL, SIGSEGV};

use super::stage::{Scene, Stage, expect, found};
use running::cpu::{self, arm64, x86_64};
use running::crossing::Crossing;
use running::options::RunOptions;
use running::recording::Recording;
use showing::strace::other_ways;

fn vectors_and_signals(run: &Recording) -> Vec<(&'static str, Option<u32>)> {
    run.faults().iter().map(|fault| (cpu::trap_name(&fault.entry).0, fault.signal())).collect()
}

pub fn privileged(stage: &mut Stage) -> Result<()> {
    stage.say("Some instructions would give a program the whole machine. Seven children try one instruction each: five of those, and two plain mistakes.")?;
    let run = stage.run(&Scene::new("privileged", "none").with_refusals())?;
    if stage.arch() == Arch::Arm64 {
        let signals: Vec<Option<u32>> = run.faults().iter().map(|fault| fault.signal()).collect();
        expect(
            signals == [Some(SIGILL); 6] && run.output.contains("zero: exited"),
            "SIGILL six times, and no fault for the division",
        )?;
        return stage.say("The kernel was not watching: the CPU checked its own level, refused, and entered the kernel by an exception. The kernel only picks the signal, from the class. At EL0 most privileged instructions are simply not instructions, like `udf`, so they all get SIGILL. Dividing by zero is no exception at all here: the answer is 0. The lesson two-machines sets this beside x86.");
    }
    let mut wanted = vec![("#GP", Some(SIGSEGV)); 5];
    wanted.extend([("#UD", Some(SIGILL)), ("#DE", Some(SIGFPE))]);
    expect(
        vectors_and_signals(&run) == wanted,
        "five #GP with SIGSEGV, then #UD with SIGILL and #DE with SIGFPE",
    )?;
    stage.say("The kernel was not watching: the CPU checked its own ring, refused, and entered the kernel by an exception. The kernel only picks the signal, from the vector. x86 reports a privileged instruction as #GP, the same vector as for many bad addresses, so it becomes SIGSEGV. On ARM64, reading the page-table register TTBR0_EL1 from user mode counts as an undefined instruction, like `ud2` here, so the same offence gets SIGILL.")
}

pub fn isolation(stage: &mut Stage) -> Result<()> {
    stage.say("One child loads a byte of the kernel, and one jumps into it. A third changes a variable that it inherited from its parent.")?;
    let run = stage.run(&Scene::new("isolation", "none").with_refusals())?;
    let refused = |fault: &&Crossing| match fault.entry.cause {
        Cause::PageFault { access, .. } if (fault.machine().is_page_present)(&fault.entry) => {
            Some(access)
        }
        _ => None,
    };
    let accesses: Vec<Access> = run.faults().iter().filter_map(refused).collect();
    expect(
        vectors_and_signals(&run)
            == stage
                .on(["#PF"; 2], ["data abort", "instruction abort"])
                .map(|name| (name, Some(SIGSEGV)))
            && accesses == [Access::Read, Access::Execute],
        "two faults on a page that is present",
    )?;

    let lines: Vec<Vec<&str>> = run
        .output
        .lines()
        .filter(|line| line.contains(" holds "))
        .map(|line| line.split_whitespace().collect())
        .collect();
    expect(
        matches!(&lines[..], [child, parent] if child[1] == parent[1] && child[3] != parent[3]),
        "two values at one address",
    )?;
    let writes = run.calls("write");
    let [.., child, parent] = writes[..] else { return expect(false, "a line from each") };
    stage.say(&format!(
        "Both {} say that the page is present. The kernel is mapped in every process, but {}. Other processes are not mapped at all: the child ran with {} {:#x} and the parent with {:#x}, and two page tables can send one address to two places.",
        stage.on("error codes", "syndromes"), stage.on("its pages lack the USER bit", "by a table of its own, in TTBR1_EL1, whose pages are closed to EL0"), stage.words().page_table, child.entry.page_table, parent.entry.page_table
    ))
}

pub fn root(stage: &mut Stage) -> Result<()> {
    stage.say("This program runs as root. It makes a file that only root may read, opens it as root and as user 1000, and then, as root, tries to turn interrupts off.")?;
    let scene = Scene {
        options: RunOptions { uid: 0, ..RunOptions::default() },
        ..Scene::new("root", "openat,setuid").with_refusals()
    };
    let run = stage.run(&scene)?;
    let errors: Vec<Option<Errno>> = run
        .calls("openat")
        .iter()
        .map(|call| call.result().and_then(Errno::from_register))
        .collect();
    expect(errors == [None, None, Some(EACCES)], "only root to open the file")?;
    let refusal = stage.on(("#GP", Some(SIGSEGV)), ("trapped system instruction", Some(SIGILL)));
    expect(vectors_and_signals(&run) == [refusal], "that to be refused")?;
    stage.point_at(run.faults()[0])?;
    let entry = &run.faults()[0].entry;
    let mode = match stage.arch() {
        Arch::X86_64 => {
            format!("Root's CS was {:#x}: ring 3, like anyone's.", x86_64::code_segments(entry).0)
        }
        Arch::Arm64 => format!("Root ran at EL{}, like anyone.", arm64::levels(entry).0),
    };
    stage.say(&format!("{mode} A user id is a number that the kernel compares when it is asked for something, and the CPU has never heard of it. Root gets more yeses from the kernel, but still has to ask."))
}

pub fn page_fault(stage: &mut Stage) -> Result<()> {
    stage.say(
        "mmap only makes a promise. This program maps two pages, and stores to each of them twice.",
    )?;
    let run = stage.run(&Scene::new("page-fault 2", "mmap"))?;
    let start = found(run.calls("mmap").first().and_then(|call| call.result()), "an mmap")?;
    let faults: Vec<_> = run
        .crossings
        .iter()
        .filter(|fault| {
            fault.fault_address().is_some_and(|address| (start..start + 8192).contains(&address))
        })
        .collect();
    stage.point_at(found(faults.first(), "a fault")?)?;
    let mut lines = String::new();
    for fault in &faults {
        let (answer, resumed) =
            (fault.events().next(), found(fault.way_back(), "the program to go on")?.pc);
        expect(
            matches!(answer, Some(Event::FaultResolved(Resolution::FreshPage)))
                && resumed == fault.entry.pc,
            "a fresh page, and the same instruction again",
        )?;
        lines += &format!(
            "*** fault: {}\n    and back to {resumed:#x}\n",
            other_ways::exception(&fault.entry, answer)
        );
    }
    stage.show(&lines)?;
    expect(faults.len() == 2, "one fault for each page")?;
    stage.say("Each first store faulted. The kernel found that the address was promised, mapped a page, and returned to the very same instruction, which then worked. It is the same exception that kills a program with a bad pointer; the difference is only what the kernel finds in its list of mappings.")
}
