//! However a run ends, what it made is kept.

use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::process::{Child, Stdio};
use std::{thread, time::Duration};

use crate::streams::first_line;
use crate::support::*;

const KEEP: &str = r#"write(creat("kept", 0644), "data", 4), puts("up"), fflush(stdout)"#;

/// Runs `rest` after making the file that is to be saved.
fn start(scratch: &Scratch, words: &[&str], rest: &str) -> Child {
    let program = scratch.program(&format!("{KEEP}; {rest}"));
    let mut command = scratch.command(&[words, &["--save", "kept:kept", &program]].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(first_line(child.stdout.as_mut().unwrap()), "up\n");
    child
}

fn ends_saved(scratch: &Scratch, mut child: Child, status: i32) {
    assert_eq!(child.wait().unwrap().code(), Some(status));
    assert_eq!(scratch.read("kept"), "data");
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn ctrl_c_in_one_long_call() {
    let scratch = Scratch::new();
    let long = r#"for (;;) write(open("/dev/urandom", O_WRONLY), pages(500000, PROT_READ), 500000 * PAGE)"#;
    let child = start(&scratch, &["run"], long);
    thread::sleep(Duration::from_millis(300));
    signal(&child, Signal::INT);
    ends_saved(&scratch, child, 130);
}

#[test]
fn a_signal_cuts_a_long_read_short() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"signal(SIGALRM, (void *)getpid); int fd = open("/dev/urandom", 0); char *room = pages(100000, 3); ualarm(50000, 50000);
        long got = read(fd, room, 100000 * PAGE); TRY(got > 0 && got < 100000 * PAGE)"#,
    );
    run(&["run", "--icount", &program]).succeeded().said("PAGE: 1");
}

#[test]
fn a_timeout_with_much_still_to_write_to_the_disk() {
    let scratch = Scratch::new();
    File::create(scratch.path("disk")).unwrap().set_len(150 << 20).unwrap();
    let fill = r#"static char block[1 << 20]; int disk = open("/dev/vda", O_WRONLY); memset(block, 'x', sizeof block);
        while (write(disk, block, sizeof block) > 0) {} puts("full"), fflush(stdout), pause()"#;
    let mut child = start(&scratch, &["run", "--memory", "2048", "--disk", "disk"], fill);
    assert_eq!(first_line(child.stdout.as_mut().unwrap()), "full\n");
    signal(&child, Signal::TERM);
    ends_saved(&scratch, child, 143);
    assert!(fs::read(scratch.path("disk")).unwrap() == vec![b'x'; 150 << 20]);
}

#[test]
fn a_qemu_that_gets_no_time_is_not_a_hung_kernel() {
    let scratch = Scratch::new();
    let qemu = scratch
        .write_executable("qemu", "#!/bin/sh\necho $$ >pid; exec qemu-system-x86_64 \"$@\"\n");
    let program = scratch.program(&format!("{KEEP}; pause()"));
    let mut command = scratch.command(&["run", "--save", "kept:kept", &program]);
    let mut child = command.env("RINGSIDE_QEMU", qemu).stdout(Stdio::piped()).spawn().unwrap();
    first_line(child.stdout.as_mut().unwrap());
    let qemu = Pid::from_raw(scratch.read("pid").trim().parse().unwrap()).unwrap();
    kill_process(qemu, Signal::STOP).unwrap();
    signal(&child, Signal::INT);
    thread::sleep(Duration::from_secs(5));
    kill_process(qemu, Signal::CONT).unwrap();
    ends_saved(&scratch, child, 130);
}

#[test]
fn the_reader_of_a_trace_leaves() {
    let scratch = Scratch::new();
    let mut child = start(&scratch, &["trace"], "for (;;) getppid()");
    drop(child.stderr.take());
    ends_saved(&scratch, child, 141);
}

#[test]
fn the_reader_of_a_trace_stalls() {
    let scratch = Scratch::new();
    let child = start(&scratch, &["trace"], "for (;;) getppid()");
    thread::sleep(Duration::from_secs(2));
    signal(&child, Signal::INT);
    ends_saved(&scratch, child, 130);

    let scratch = Scratch::new();
    ends_saved(&scratch, start(&scratch, &["trace", "--timeout", "6"], "for (;;) getppid()"), 124);
}

#[test]
fn the_run_lasts_until_every_process_has_ended() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"int first = getpid(); fork(), fork(), fork(); if (getpid() != first) nap(1200); puts("hello"); return getpid() == first ? 3 : 9"#,
    );
    assert_eq!(run(&["run", &program]).exited(3).printed(&"hello\n".repeat(8)).stderr, "");
    run(&["run", &scratch.program("if (!fork()) raise(SIGSTOP); nap(300)")]).succeeded();
}

#[test]
fn what_outlives_the_program_can_still_be_ended() {
    let stubborn = r#"int parent = getpid(); if (fork()) return 0; setsid(), signal(SIGINT, SIG_IGN), signal(SIGTERM, SIG_IGN);
        while (getppid() == parent) nap(10); nap(100), puts("alone"), fflush(stdout), pause()"#;
    for (sent, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let scratch = Scratch::new();
        let mut child = start(&scratch, &["run"], stubborn);
        assert_eq!(first_line(child.stdout.as_mut().unwrap()), "alone\n");
        signal(&child, sent);
        ends_saved(&scratch, child, status);
    }
    let scratch = Scratch::new();
    ends_saved(&scratch, start(&scratch, &["run", "--timeout", "5"], stubborn), 124);
}

#[test]
fn a_killed_ringside_leaves_nothing_in_the_folder() {
    let scratch = Scratch::new();
    let child = start(&scratch, &["trace", "--html", "page", "--json", "events"], "pause()");
    signal(&child, Signal::KILL);
    child.wait_with_output().unwrap();
    let names: Vec<_> =
        fs::read_dir(scratch.path("")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(names.iter().all(|name| name.to_str().unwrap().starts_with("program")), "{names:?}");
}
