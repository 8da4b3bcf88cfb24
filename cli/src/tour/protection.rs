//! Lessons on what the CPU refuses.

use abi::errno::{EACCES, Errno};
use abi::frame::vector::{DIVIDE_ERROR, GENERAL_PROTECTION, INVALID_OPCODE, PAGE_FAULT};
use abi::trace::{Event, Served};
use anyhow::Result;
use linux_raw_sys::general::{SIGFPE, SIGILL, SIGSEGV};

use super::stage::{Scene, Stage, expect, found};
use crate::options::RunOptions;
use crate::recording::Recording;
use crate::trace::traps::{self, FETCH, PRESENT, USER};

fn vectors_and_signals(run: &Recording) -> Vec<(u64, Option<u32>)> {
    run.faults().iter().map(|fault| (fault.frame().vector, fault.signal())).collect()
}

pub fn privileged(stage: &mut Stage) -> Result<()> {
    stage.say("Some instructions would give a program the whole machine. Seven children try one instruction each: five of those, and two plain mistakes.")?;
    let run = stage.run(&Scene::new("privileged", "none").with_refusals())?;
    let mut wanted = vec![(GENERAL_PROTECTION, Some(SIGSEGV)); 5];
    wanted.extend([(INVALID_OPCODE, Some(SIGILL)), (DIVIDE_ERROR, Some(SIGFPE))]);
    expect(
        vectors_and_signals(&run) == wanted,
        "five #GP with SIGSEGV, then #UD with SIGILL and #DE with SIGFPE",
    )?;
    stage.say("The kernel was not watching: the CPU checked its own ring, refused, and entered the kernel by an exception. The kernel only picks the signal, from the vector. x86 reports a privileged instruction as #GP, the same vector as for many bad addresses, so it becomes SIGSEGV. On ARM64, reading the page-table register TTBR0_EL1 from user mode counts as an undefined instruction, like `ud2` here, so the same offence gets SIGILL.")
}

pub fn isolation(stage: &mut Stage) -> Result<()> {
    stage.say("One child loads a byte of the kernel, and one jumps into it. A third changes a variable that it inherited from its parent.")?;
    let run = stage.run(&Scene::new("isolation", "none").with_refusals())?;
    let errors: Vec<u64> = run.faults().iter().map(|fault| fault.frame().error_code).collect();
    expect(
        vectors_and_signals(&run) == [(PAGE_FAULT, Some(SIGSEGV)); 2]
            && errors == [USER | PRESENT, USER | PRESENT | FETCH],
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
        "Both error codes say that the page is present. The kernel is mapped in every process, but its pages lack the USER bit. Other processes are not mapped at all: the child ran with CR3 {:#x} and the parent with {:#x}, and two page tables can send one address to two places.",
        child.entry.cr3, parent.entry.cr3
    ))
}

pub fn root(stage: &mut Stage) -> Result<()> {
    stage.say("This program runs as root. It makes a file that only root may read, opens it as root and as user 1000, and then, as root, tries to turn interrupts off.")?;
    let scene = Scene {
        options: RunOptions { uid: 0, ..RunOptions::default() },
        ..Scene::new("root", "openat,setuid").with_refusals()
    };
    let run = stage.run(&scene)?;
    let errors: Vec<Option<Errno>> =
        run.calls("openat").iter().map(|call| call.rax().and_then(Errno::from_register)).collect();
    expect(errors == [None, None, Some(EACCES)], "only root to open the file")?;
    expect(vectors_and_signals(&run) == [(GENERAL_PROTECTION, Some(SIGSEGV))], "cli to fault")?;
    stage.say(&format!("Root's CS was {:#x}: ring 3, like anyone's. A user id is a number that the kernel compares when it is asked for something, and the CPU has never heard of it. Root gets more yeses from the kernel, but still has to ask.", run.faults()[0].frame().cs))
}

pub fn page_fault(stage: &mut Stage) -> Result<()> {
    stage.say(
        "mmap only makes a promise. This program maps two pages, and stores to each of them twice.",
    )?;
    let run = stage.run(&Scene::new("page-fault 2", "mmap"))?;
    let start = found(run.calls("mmap").first().and_then(|call| call.rax()), "an mmap")?;
    let faults: Vec<_> = run
        .crossings
        .iter()
        .filter(|fault| {
            fault.frame().vector == PAGE_FAULT && (start..start + 8192).contains(&fault.entry.cr2)
        })
        .collect();
    let mut lines = String::new();
    for fault in &faults {
        let (answer, resumed) =
            (fault.events().next(), found(fault.frame_after(), "the program to go on")?.rip);
        expect(
            matches!(answer, Some(Event::PageServed(Served::FreshPage)))
                && resumed == fault.frame().rip,
            "a fresh page, and the same instruction again",
        )?;
        lines += &format!(
            "*** fault: {}\n    and back to {resumed:#x}\n",
            traps::exception(&fault.entry, answer)
        );
    }
    stage.show(&lines)?;
    expect(faults.len() == 2, "one fault for each page")?;
    stage.say("Each first store faulted. The kernel found that the address was promised, mapped a page, and returned to the very same instruction, which then worked. It is the same exception that kills a program with a bad pointer; the difference is only what the kernel finds in its list of mappings.")
}
