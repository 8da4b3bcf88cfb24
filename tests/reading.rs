//! docs/reading.md says which files a `write`, an EFAULT and a preemption pass through. gdb steps through each to check that.

use regex_lite::Regex;
use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

/// The files of ours that are in any backtrace, from the entry that `stop` finds until the CPU is in ring 3 again.
fn files_on_the_path(body: &str, stop: &[&str]) -> BTreeSet<String> {
    let scratch = Scratch::new();
    let script = scratch.write("step.gdb", "delete\nwhile ($cs & 3) == 0\nbacktrace\nstepi\nend\n");
    let program = scratch.program(body);
    let source = format!("source {script}");
    let commands = stop.iter().copied().chain([source.as_str()]).flat_map(|it| ["--ex", it]);
    let words: Vec<&str> = ["debug"].into_iter().chain(commands).chain([&*program]).collect();
    let steps = run(&words).succeeded().stdout;
    let place = Regex::new(r"(?m) at ((?:abi|arch|kernel)/src/\S+):\d+$").unwrap();
    place.captures_iter(&steps).map(|found| found[1].to_owned()).collect()
}

/// `landmark` is a file without which the path was not the one that was meant.
fn assert_listed(files: BTreeSet<String>, landmark: &str) {
    assert!(files.contains(landmark), "{files:?}");
    let page = fs::read_to_string(project("docs/reading.md")).unwrap();
    let is_missing = |file: &&String| !page.contains(&format!("](../{file})"));
    let missing: Vec<&String> = files.iter().filter(is_missing).collect();
    assert!(missing.is_empty(), "docs/reading.md leaves out {missing:?}");
}

#[test]
fn a_write_passes_through_no_other_file() {
    let files = files_on_the_path(r#"write(1, "hi", 2)"#, &["crossing"]);
    assert_listed(files, "kernel/src/fs/stream.rs");
}

#[test]
fn an_efault_passes_through_no_other_file() {
    let body = r#"read(open("/dev/zero", O_RDONLY), (void *)0x20000, 6)"#;
    let files = files_on_the_path(body, &["break *syscall_entry if $rax == 0", "continue"]);
    assert_listed(files, "kernel/src/memory/demand.rs");
}

#[test]
fn a_preemption_passes_through_no_other_file() {
    // The first few interrupts may come before both processes are in their loops.
    let timer_from_ring_3 = format!(
        "break *trap_entry if ((long *)$sp)[0] == {} && (((long *)$sp)[3] & 3) == 3",
        abi::x86_64::vector::TIMER
    );
    let stop = [&*timer_from_ring_3, "ignore $bpnum 20", "continue"];
    assert_listed(files_on_the_path("fork(); for (;;) {}", &stop), "arch/src/context.rs");
}

#[test]
fn each_part_that_the_list_names_is_in_its_file() {
    let page = fs::read_to_string(project("docs/reading.md")).unwrap();
    let row = Regex::new(r"(?m)^\| [^|]*\]\(\.\./([^)]+)\) \| (`[^|]+`) \|").unwrap();
    assert!(row.captures_iter(&page).count() > 40);
    for found in row.captures_iter(&page) {
        let source = fs::read_to_string(project(&found[1])).unwrap();
        for name in found[2].split(", ").map(|name| name.trim_matches('`')) {
            let definition = format!(
                r"(fn|struct|enum|trait|type|static|macro_rules!|\.macro) {name}\b|(?m)^{name}:"
            );
            assert!(Regex::new(&definition).unwrap().is_match(&source), "{name} in {}", &found[1]);
        }
    }
}
