//! `ringside race` finds the textbook's races, says how to repeat them, and passes correct programs.

use regex_lite::Regex;

use crate::support::*;

const BUGS: [(&str, &str); 10] = [
    ("lost-update", "inside add (PATH:32): count++;"),
    ("check-then-act", "after withdraw (PATH:44): if (count > 0) before withdraw (PATH:45)"),
    ("if-for-while", "FAILED, killed by SIGABRT"),
    ("lost-wake-up", "waits on a condition variable"),
    ("lock-order", "after take_both (PATH:104)"),
    ("peterson", "after peterson_thread (PATH:121): turn = other;"),
    ("use-after-free", "line 155: count = *mine;"),
    ("file", "| from 0 to 1"),
    ("mapping", "inside mapping (PATH:200)"),
    ("nap", "inside add (PATH:32): count++;"),
];

fn source() -> std::path::PathBuf {
    project("tests/programs/textbook-races.c")
}

fn textbook(scratch: &Scratch, compiler: &str) -> String {
    scratch.compile(compiler, &source(), &["-static", "-g", "-O0", "-pthread"])
}

/// The schedule of the last outcome, which is a failure if there is any.
fn last_schedule(ran: &Ran) -> String {
    let value = Regex::new(r"ringside run --schedule (\S+)").unwrap();
    value.captures_iter(&ran.stdout).last().expect(&ran.stdout)[1].into()
}

fn finds(scratch: &Scratch, program: &str, bugs: &[(&str, &str)]) {
    for (bug, words) in bugs {
        let words = words.replace("PATH", source().to_str().unwrap());
        let ran = scratch.ringside(&["race", program, bug]).exited(1).said(&words);
        let ran = ran.said("1 of 2 outcomes failed");
        let switches = ran.stdout.matches("is preempted").count();
        assert_eq!(switches, if *bug == "peterson" { 2 } else { 1 }, "{}", ran.stdout);
        if !ran.has_said("a deadlock") {
            let again =
                scratch.ringside(&["run", "--schedule", &last_schedule(&ran), program, bug]);
            assert!(again.status != 0 && !again.has_said("could not run"), "{bug}: {again:?}");
        }
    }
}

#[test]
fn each_textbook_race_is_found_and_repeats() {
    let scratch = Scratch::new();
    finds(&scratch, &textbook(&scratch, compilers()[0]), &BUGS);
}

#[test]
fn races_are_found_with_the_other_library_and_on_the_other_machine() {
    let scratch = Scratch::new();
    finds(&scratch, &textbook(&scratch, compilers().last().unwrap()), &[BUGS[2], BUGS[4]]);
    finds(&scratch, &textbook(&scratch, arm64_compiler()), &[BUGS[3], BUGS[5], BUGS[6]]);
}

#[test]
fn the_correct_versions_pass_and_the_pass_says_what_it_shows() {
    let scratch = Scratch::new();
    let program = textbook(&scratch, compilers()[0]);
    for (bug, _) in BUGS {
        scratch
            .ringside(&["race", "--schedules", "600", &program, bug, "fixed"])
            .succeeded()
            .said("schedules, with 1 outcome")
            .said("They include every schedule with")
            .said("That is no proof");
    }
}

#[test]
fn threads_that_spin_for_ever_are_a_failure_and_a_long_program_is_not() {
    let scratch = Scratch::new();
    let program = textbook(&scratch, arm64_compiler());
    scratch
        .ringside(&["race", "--schedules", "800", &program, "flags-only"])
        .exited(1)
        .said("FAILED, a livelock");

    // Its counter is never in a general register, so only its flags change. It is long only if the child runs first.
    let program = scratch.program(
        "static volatile int *first; first = mmap(0, 4, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (!fork()) { if (!*first) for (double x = 0; x < 1e7; x++) __asm__ volatile(\"\"); _exit(0); }
        *first = 1; wait(0)",
    );
    run(&["race", "--schedules", "300", &program])
        .succeeded()
        .said("still running after 20 million")
        .said("too long to search");
    run(&["race", "--schedules", "100", "race", "atomic", "1000000"])
        .succeeded()
        .said("too long to search");
}

#[test]
fn a_ring_of_five_a_handler_a_childs_crash_and_a_polling_livelock_are_found() {
    let scratch = Scratch::new();
    let program = textbook(&scratch, compilers()[0]);
    for (bug, words) in [
        ("philosophers", "FAILED, a deadlock"),
        ("handler", "is held up until the next timer fires"),
        ("child", "FAILED, a child process was killed by SIGABRT"),
        ("polling", "FAILED, a livelock"),
    ] {
        scratch.ringside(&["race", "--schedules", "2500", &program, bug]).exited(1).said(words);
    }
}

#[test]
fn a_deadlock_repeats_in_gdb_with_every_threads_backtrace() {
    let scratch = Scratch::new();
    for compiler in [compilers()[0], arm64_compiler()] {
        let program = textbook(&scratch, compiler);
        let found =
            scratch.ringside(&["race", "--schedules", "300", &program, "lock-order"]).exited(1);
        let commands =
            ["break take_both", "continue", "next", "delete", "continue", "thread apply all bt"];
        let mut words = vec!["debug"];
        words.extend(commands.iter().flat_map(|line| ["--ex", line]));
        let schedule = last_schedule(&found);
        words.extend(["--schedule", &schedule, &program, "lock-order"]);
        let ran = scratch.ringside(&words).succeeded().said("every thread is blocked");
        ran.said("in take_both (index=0x0)")
            .said("in take_both (index=0x1)")
            .said("in lock_order ()");
    }
}

#[test]
fn every_run_starts_with_the_same_files_and_input() {
    let scratch = Scratch::new();
    scratch.write("small", "s");
    scratch.write("large", vec![b'l'; 100_000]);
    let start = r#"char line[9] = ""; read(0, line, 8); printf("%s %d %d\n", line, getpid(), mkdir("new", 0777));
        close(creat("new/file", 0666)); if (!fork()) _exit(0); getppid(); wait(0);"#;
    for change in [
        r#"int fd = open("small", O_RDWR); char *bytes = mmap(0, 1, 3, MAP_SHARED, fd, 0); putchar(bytes[0]++)"#,
        r#"int fd = open("large", O_RDWR); char *bytes = mmap(0, 1, 3, MAP_SHARED, fd, 0); putchar(bytes[0]++)"#,
        r#"printf("%d", rename("small", "other"))"#,
    ] {
        let program = scratch.program(&format!("{start} {change}"));
        let words = ["race", "--schedules", "250", "--file", "small", "--file", "large", &program];
        let ran = finish_with_input(&mut scratch.command(&words), "typed").succeeded();
        ran.said("schedules, with 1 outcome").said("| typed 2 0");
    }
}

#[test]
fn the_answer_does_not_depend_on_the_host() {
    let words = ["race", "--schedules", "300", "race", "plain", "2"];
    let first = run(&words).succeeded().said("The output depends on the schedule");
    let first = first.said("To repeat it: ringside run --schedule fifo race plain 2");
    run(&words).printed(&first.stdout);
}

#[test]
fn what_cannot_be_searched_is_said() {
    run(&["race", "write"]).succeeded().said("never had two threads or processes");
    run(&["race", "race", "twice"]).exited(1).said("a deadlock").said("may not be a race");
    run(&["race", "--save", "a:b", "race"]).exited(125).said("takes no --save");
    run(&["race", "--schedule", "1", "race"]).exited(125).said("chooses the schedules itself");
    run(&["run", "--schedule", "99999999:3", "race"]).said("could not run at step 99999999");
    let mut with_gcc = ringside(&["race", "--schedules", "1", "race", "twice"]);
    finish(with_gcc.env("CC", "gcc"))
        .said("To repeat it: CC=gcc ringside run --schedule fifo race twice");
    run(&["race", "no-such-program"]).exited(127);
    run(&["run", "--schedule", "2100:9", "race"])
        .succeeded()
        .said("thread 9 could not run at step 2100");
}
