//! gdb, across the boundary.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::*;

fn debug(program: &str, commands: &[&str]) -> Ran {
    let options: Vec<&str> = commands.iter().flat_map(|command| ["--ex", command]).collect();
    run(&[&["debug"], &options[..], &[program]].concat())
}

#[test]
fn stepi_crosses_into_ring_0_and_back() {
    let scratch = Scratch::new();
    let source = scratch.write("cross.c", "int answer = 41;\nint main(void) {\n  __asm__ volatile(\"mov $110,%eax; .global there; there: syscall\");\n  return 0;\n}\n");
    let script = scratch.write("out.gdb", "while ($cs & 3) == 0\nstepi\nend\n");
    let commands = [
        "print answer",
        "tbreak *there",
        "continue",
        "ring",
        "stepi",
        "info symbol $pc",
        "ring",
        "stepi 27",
        "trapframe",
        &format!("source {script}"),
        "ring",
        "print $rax",
        "info symbol $pc",
    ];
    let ran = debug(&source, &commands)
        .succeeded()
        .said("main () at")
        .said("cross.c:3")
        .said("$1 = 41")
        .said("syscall_entry in section")
        .said("for system call 110")
        .said("$2 = 1")
        .said("main + ");
    let rings: Vec<&str> = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("ring "))
        .map(|line| &line[..1])
        .collect();
    assert_eq!(rings, ["3", "0", "3"]);
}

#[test]
fn crossing_and_pagewalk() {
    debug("efault", &["crossing", "pagewalk &main", "pagewalk 1", "pagewalk $pc", "continue"])
        .said("system call 257, from 0x")
        .said("user 1, writable 0, executable 1")
        .said("is at physical 0x")
        .said("not present: an access would fault")
        .said("user 0, writable 0, executable 1")
        .said("still running");
}

#[test]
fn a_rust_program_stops_at_its_own_main() {
    debug(project("tests/programs/threads.rs").to_str().unwrap(), &["ring"])
        .said("threads::main () at")
        .said("ring 3");
}

#[test]
fn wait_says_how_to_attach() {
    let mut child = ringside(&["debug", "--wait", "rings"])
        .stderr(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut advice = BufReader::new(child.stderr.take().unwrap()).lines();
    let script = advice
        .find_map(|line| Some(line.unwrap().trim().strip_prefix("source ")?.to_owned()))
        .unwrap();
    let folder = std::path::Path::new(&script).parent().unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o777, 0o700);
    eventually("the socket is there", || folder.join("socket").exists());
    let gdb = ["gdb-multiarch", "x86_64-elf-gdb", "gdb"]
        .iter()
        .find_map(|name| which::which(name).ok())
        .unwrap();
    finish(Command::new(gdb).args(["-batch", "-x", &script, "-ex", "ring", "-ex", "detach"]))
        .said("ring 3: CS 0x33");
    Ran::from(child.wait_with_output().unwrap()).succeeded().said("I run in ring 3");
}

#[test]
fn gdb_can_be_left_in_any_way_and_the_files_are_saved() {
    let scratch = Scratch::new();
    let source = scratch.write("make.c", "#include <fcntl.h>\nvoid made(void) {}\nint main(void) { creat(\"made\", 0600); made(); return 3; }\n");
    for (last, words) in
        [("continue", "exited with code 03"), ("kill", "killed"), ("detach", "detached")]
    {
        let save = format!("made:{last}");
        scratch
            .ringside(&[
                "debug",
                "--save",
                &save,
                "--ex",
                "break made",
                "--ex",
                "continue",
                "--ex",
                last,
                &source,
            ])
            .succeeded()
            .said(words);
        assert!(scratch.path(last).exists());
    }
}

#[test]
fn a_run_that_is_cut_short_at_a_breakpoint_is_saved() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"creat("made", 0600); for (;;) getppid()"#);
    let signal = "shell kill -HUP $(ps -o ppid= $PPID)";
    for (name, timeout, end, status) in
        [("late", "5", "echo", 124), ("hung-up", "200", signal, 129)]
    {
        let save = format!("made:{name}");
        let wait = format!("shell for _ in $(seq 2000); do [ -e {name} ] || sleep 0.1; done");
        let commands = ["--ex", "break getppid", "--ex", "continue", "--ex", end, "--ex", &wait];
        let options = ["debug", "--timeout", timeout, "--save", &save];
        let ran = scratch.ringside(&[&options[..], &commands, &[&program]].concat());
        assert!(scratch.path(name).exists() && ran.status == status, "{ran:?}");
    }
}

const BUG: &str = "#include <assert.h>\n#include <stdio.h>\nint main(int count, char **words) {\n  int answer = 42, *nowhere = 0;\n  puts(\"hi\"), fflush(stdout);\n  assert(count == 1);\n  *nowhere = answer;\n}\n";

fn debug_bug(option: &str, commands: &[&str], arguments: &[&str]) -> Ran {
    let scratch = Scratch::new();
    scratch.write("bug.c", BUG);
    let commands: Vec<&str> = commands.iter().flat_map(|command| ["--ex", command]).collect();
    scratch
        .ringside(&[&["debug", option], &commands[..], &["bug.c"], arguments].concat())
        .succeeded()
}

#[test]
fn a_crash_stops_at_its_line_and_then_kills() {
    for option in ["--arch=x86-64", "--pti", "--arch=arm64"] {
        debug_bug(option, &["continue", "print answer", "continue"], &[])
            .said("Program received signal SIGSEGV")
            .said("*nowhere = answer; $1 = 42")
            .said("terminated with signal SIGSEGV");
        debug_bug(option, &["continue", "bt", "continue"], &["again"])
            .said("received signal SIGABRT")
            .said("bug.c:6")
            .said("terminated with signal SIGABRT");
    }
}

#[test]
fn a_backtrace_goes_through_the_trap_frame_and_the_advice_leads_to_one() {
    for option in ["--arch=x86-64", "--pti", "--arch=arm64"] {
        let commands = [
            "crossing",
            "trapframe",
            "finish-stub",
            "trapframe",
            "break sys_write",
            "break sys_writev",
            "continue",
            "bt",
            "frame function main",
            "print answer",
        ];
        let ran = debug_bug(option, &commands, &[])
            .said("`finish-stub`")
            .said("trap frame at 0x")
            .said("bug.c:5")
            .said("$1 = 42");
        assert!(!ran.stdout.contains("corrupt") && !ran.stderr.contains("corrupt"), "{ran:?}");
    }
}
