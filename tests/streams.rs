//! `run` behaves like `env` or `timeout`.

use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::{thread, time::Duration};

use crate::support::*;

const CAT: &str = "static char block[50000]; long n; while ((n = read(0, block, sizeof block)) > 0) write(1, block, n)";

#[test]
fn fifty_megabytes_arrive_unchanged_though_the_reader_stalls() {
    let scratch = Scratch::new();
    let data: Vec<u8> = (0..50_000_000u64)
        .map(|index| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8)
        .collect();
    let mut child = ringside(&["run", &scratch.program(CAT)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output, mut echoed) =
        (child.stdin.take().unwrap(), child.stdout.take().unwrap(), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| (input.write_all(&data).unwrap(), drop(input)));
        for count in [1, 25_000_000, 24_900_000, u64::MAX] {
            (&mut output).take(count).read_to_end(&mut echoed).unwrap();
            thread::sleep(Duration::from_millis(700));
        }
    });
    assert!(child.wait().unwrap().success());
    assert!(echoed == data, "{} of {} bytes came back, or they differ", echoed.len(), data.len());
}

#[test]
fn stdout_and_stderr_are_apart_or_else_in_order() {
    let scratch = Scratch::new();
    let program = scratch
        .program(r#"for (int i = 0; i < 500; i++) write(1, "o", 1), write(2, "e", 1); return 3"#);
    assert_eq!(run(&["run", &program]).exited(3).printed(&"o".repeat(500)).stderr, "e".repeat(500));
    let both = File::create(scratch.path("both")).unwrap();
    finish(ringside(&["run", &program]).stdout(both.try_clone().unwrap()).stderr(both)).exited(3);
    assert_eq!(scratch.read("both"), "oe".repeat(500));
}

#[test]
fn a_stalled_stdout_does_not_hold_up_stderr() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"static char block[1 << 20]; if (!fork()) write(1, block, sizeof block); else nap(200), write(2, "here\n", 5), wait(0)"#);
    let mut child =
        ringside(&["run", &program]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(first_line(child.stderr.take().unwrap()), "here\n");
    assert_eq!(child.wait_with_output().unwrap().stdout.len(), 1 << 20);
}

#[test]
fn input_that_the_program_did_not_read_is_left() {
    let scratch = Scratch::new();
    let program = scratch.program("char three[3]; write(1, three, read(0, three, 3))");
    let mut file = File::open(scratch.write("input", "onetwo")).unwrap();
    finish(ringside(&["run", &program]).stdin(file.try_clone().unwrap())).printed("one");
    assert_eq!(file.stream_position().unwrap(), 3);

    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"onetwo").unwrap();
    drop(writer);
    finish(ringside(&["run", &program]).stdin(reader.try_clone().unwrap())).printed("one");
    assert_eq!(std::io::read_to_string(&mut reader).unwrap(), "two");
}

#[test]
fn however_much_is_read_from_a_pipe_the_rest_is_left() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"char block[1000]; for (long left = 200000; left > 0;) left -= read(0, block, left < 1000 ? left : 1000);
        poll(&(struct pollfd){0, POLLIN}, 1, -1)"#,
    );
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let feeder = thread::spawn(move || writer.write_all(&[&[0; 200000][..], b"the rest"].concat()));
    finish(ringside(&["run", &program]).stdin(reader.try_clone().unwrap())).succeeded();
    feeder.join().unwrap().unwrap();
    assert_eq!(std::io::read_to_string(&mut reader).unwrap(), "the rest");
}

#[test]
fn waiting_input_shows_to_the_very_first_look() {
    let scratch = Scratch::new();
    let looks = [
        ("int n; ioctl(0, FIONREAD, &n), TRY(n)", ["n: 3", "n: 0", "n: 0"]),
        (
            "struct pollfd p = {0, POLLIN}; poll(&p, 1, 0), TRY(p.revents)",
            ["s: 1", "s: 0", "s: 16"],
        ),
        (
            "fd_set s = {1}; TRY(select(1, &s, 0, 0, &(struct timeval){0}))",
            ["): 1", "): 0", "): 1"],
        ),
        (
            "char b[9]; fcntl(0, F_SETFL, O_NONBLOCK), TRY(read(0, b, 9))",
            ["): 3", "errno 11", "): 0"],
        ),
    ];
    for (look, answers) in looks {
        let program = scratch.program(look);
        for ((waiting, is_open), answer) in
            [("abc", true), ("", true), ("", false)].into_iter().zip(answers)
        {
            let (reader, mut writer) = std::io::pipe().unwrap();
            writer.write_all(waiting.as_bytes()).unwrap();
            let _writer = is_open.then_some(writer);
            let ran = finish(ringside(&["run", &program]).stdin(reader));
            assert!(ran.stdout.trim_end().ends_with(answer), "{look}: {ran:?}");
        }
    }
}

#[test]
fn an_unreadable_stdin_is_not_an_empty_one() {
    let scratch = Scratch::new();
    let program = scratch.program("char byte; TRY(read(0, &byte, 1))");
    for (redirection, answer) in [
        ("</", "errno 21"),
        ("0>/dev/null", "errno 9"),
        ("<&-", "errno 9"),
        ("</dev/null", "1): 0"),
    ] {
        let line = format!(r#"exec "$0" run --timeout 100 "$1" {redirection}"#);
        finish(Command::new("sh").args(["-c", &line, RINGSIDE, &program])).succeeded().said(answer);
    }
}

#[test]
fn a_signal_or_a_timeout_shows_only_in_the_status() {
    let scratch = Scratch::new();
    assert_eq!(run(&["run", &scratch.program("*(volatile int *)0 = 1")]).exited(139).stderr, "");
    assert_eq!(
        run(&["run", "--timeout", "0.5", &scratch.program("for (;;) {}")]).exited(124).stderr,
        ""
    );
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    finish(ringside(&["run", "rings"]).stdout(File::create("/dev/full").unwrap()))
        .exited(125)
        .said("cannot write to stdout");
}

pub fn first_line(stream: impl Read) -> String {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line
}

/// Starts a program that talks for ever, with its temporary files in `scratch`.
fn start_talking(scratch: &Scratch, setup: &str) -> Child {
    let program = scratch.program(&format!(r#"{setup}; for (;;) write(1, "up\n", 3), nap(10)"#));
    fs::create_dir(scratch.path("temporary")).unwrap();
    let mut child = ringside(&["run", &program])
        .env("TMPDIR", scratch.path("temporary"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(first_line(child.stdout.as_mut().unwrap()), "up\n");
    assert!(has_qemu(scratch));
    child
}

fn has_qemu(scratch: &Scratch) -> bool {
    let kernel = scratch.path("temporary").display().to_string();
    finish(Command::new("ps").args(["-A", "-ww", "-o", "args"]))
        .stdout
        .lines()
        .any(|line| line.contains("-kernel") && line.contains(&kernel))
}

fn assert_nothing_is_left(scratch: &Scratch) {
    eventually("QEMU ends", || !has_qemu(scratch));
    eventually("the temporary files go", || {
        fs::read_dir(scratch.path("temporary")).unwrap().next().is_none()
    });
}

#[test]
fn no_qemu_is_left_after_any_signal() {
    for (signal, status) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)]
    {
        let scratch = Scratch::new();
        let mut child = start_talking(&scratch, "");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), status);
        assert_nothing_is_left(&scratch);
    }
}

#[test]
fn a_closed_pipe_is_sigpipe() {
    let scratch = Scratch::new();
    let mut child = start_talking(&scratch, "");
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(141));
    assert_nothing_is_left(&scratch);
}

#[test]
fn the_program_can_catch_a_signal_sent_to_us() {
    let scratch = Scratch::new();
    let mut child = start_talking(&scratch, "signal(SIGTERM, _exit)");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(15));
}
