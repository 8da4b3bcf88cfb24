//! What `trace` shows beyond strace, and its options.

use crate::support::*;

fn trace(words: &[&str]) -> Ran {
    let mut ran = run(&[&["trace"], words].concat());
    ran.stdout.clear();
    ran
}

fn names(ran: &Ran) -> Vec<&str> {
    ran.stderr.lines().filter_map(|line| line.split(['(', ':']).next()).collect()
}

#[test]
fn routine_crossings_are_folded_until_asked_for() {
    let plain = trace(&["page-fault", "50"]).succeeded().said("*** folded:");
    assert!(!plain.stderr.contains("*** fault"));
    let faults = trace(&["-e", "trace=%fault", "page-fault", "50"]);
    assert_eq!(faults.stderr.matches("`mov byte ptr [rdi], 0x2a`").count(), 50);
    assert!(!faults.stderr.contains("mmap"));
    trace(&["-f", "-e", "trace=%irq,%switch", "timer"])
        .said("*** irq: timer (vector 32), before `")
        .said("(preempted) -> thread");
    trace(&["efault"]).said("in ring 0 at").said("-> fixed up, resuming at");
}

#[test]
fn calls_can_be_chosen() {
    let end = "+++ exited with 0 +++";
    assert_eq!(
        names(&trace(&["-e", "trace=%file", "efault"])),
        ["execve", "openat", "openat", end]
    );
    assert_eq!(names(&trace(&["-e", "mmap,munmap", "efault"])), ["mmap", "mmap", "munmap", end]);
    assert_eq!(
        names(&trace(&["-e", "trace=!write,%fault,%irq", "rings"])),
        ["execve", "getpid", "exit_group", end]
    );
    assert_eq!(names(&trace(&["-Z", "efault"])), ["read", "read", "read", end]);
    assert_eq!(names(&trace(&["-P", "/dev/null", "efault"])), ["openat", "read", end]);
    trace(&["-e", "trace=raed", "rings"]).exited(125).said("\"raed\" is not a system call");
}

#[test]
fn details_can_be_added() {
    trace(&["-y", "read-file"])
        .said("flock(3</home/ringside/config.json>, LOCK_UN)")
        .said("= 3</home/ringside/config.json>");
    trace(&["-s", "2", "rings"]).said(r#"write(1, "my"..., 34)"#);
    trace(&["-s", "5000", "read-file", "4096"]).said(&format!("\"{}\", 4096", "x".repeat(4096)));
    let slept = trace(&["-f", "-T", "-e", "nanosleep", "mode-switch"]).stderr;
    assert!(
        slept
            .split(['<', '>'])
            .filter_map(|part| part.parse::<f64>().ok())
            .any(|seconds| seconds >= 0.02),
        "{slept}"
    );
}

#[test]
fn only_the_first_thread_is_traced_without_f() {
    assert!(!trace(&["privileged"]).stderr.contains("#GP"));
    trace(&["-f", "privileged"])
        .said("[pid 3] +++ killed by SIGSEGV +++")
        .said("<... wait4 resumed>");
}

#[test]
fn a_million_calls_are_counted_exactly() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"int null = open("/dev/null", O_WRONLY); for (int i = 0; i < 1000000; i++) write(null, "abc", 3); close(99)"#);
    trace(&["-c", &program])
        .succeeded()
        .said("1000000 write")
        .said("1 1 close")
        .said("bytes per write: 3.0 (3000000 bytes in 1000000 calls)")
        .said("exception: #PF page fault")
        .said("system time:");
}

#[test]
fn no_line_is_dropped() {
    let scratch = Scratch::new();
    let program = scratch.program("for (int i = 0; i < 100000; i++) close(1000 + i)");
    let ran = trace(&["-e", "close", &program]);
    assert!(
        ran.stderr
            .lines()
            .take(100000)
            .zip(1000..)
            .all(|(line, fd)| line.starts_with(&format!("close({fd}) ")))
    );
    assert_eq!(ran.stderr.lines().count(), 100001);
}

#[test]
fn a_program_that_times_out_leaves_its_trace() {
    let scratch = Scratch::new();
    let program = scratch.program("getppid(); pause()");
    scratch
        .ringside(&[
            "trace",
            "--timeout",
            "5",
            "-o",
            "lines",
            "--json",
            "events",
            "--html",
            "page",
            &program,
        ])
        .exited(124);
    assert!(
        scratch.read("lines").contains("getppid()")
            && scratch.read("lines").contains("+++ killed by SIGKILL +++")
    );
    assert!(
        scratch.read("page").contains("pause()") && scratch.read("page").ends_with("</html>\n")
    );
    let events: serde_json::Value = serde_json::from_str(&scratch.read("events")).unwrap();
    let pause = events["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|event| event["name"] == "pause")
        .unwrap();
    assert!(
        pause["ph"] == "X"
            && pause["cat"] == "syscall"
            && pause["tid"] == 2
            && pause["dur"].as_f64().unwrap() > 0.0
    );
}

#[test]
fn a_call_is_explained_with_the_runs_own_values() {
    let handler = std::fs::read_to_string(project("kernel/src/syscall/io.rs"))
        .unwrap()
        .lines()
        .position(|line| line.contains("fn sys_read("))
        .unwrap()
        + 1;
    trace(&["--explain", "-Z", "efault"])
        .said("Runs `syscall` at 0x")
        .said("in raw_syscall (user/src/wrapper.rs:")
        .said("RAX = 0 names the call, RDI = 3, RSI = 0x1, RDX = 6.")
        .said(
            "changes CS from 0x33 to 0x10, which is ring 0, loads SS to match, and jumps to LSTAR",
        )
        .said(&format!("Calls io::sys_read. [kernel/src/syscall/io.rs:{handler}]"))
        .said("is in the exception table")
        .said("cleared only 0 of 6 bytes at 0x1. [arch/src/x86_64/uaccess.s:")
        .said("which are not all below 0x7ffffffff000")
        .said("`sysretq` takes RIP")
        .said("return -1 and set errno to 14 (EFAULT)");
    trace(&["--explain", "-f", "-e", "%irq", "timer"])
        .said("from the TSS, and pushes SS 0x2b")
        .said("This is a context switch")
        .said("`iretq` pops");
}

#[test]
fn each_kind_of_fatal_fault_gets_its_cause() {
    let scratch = Scratch::new();
    let program =
        scratch.compile(compilers()[0], &project("tests/cases/faults.c"), &["-static", "-g"]);
    let causes = [
        ("cli", "only ring 0 may run this instruction"),
        ("int14", "gate 14 of the IDT is closed to ring 3"),
        ("ud2", "invalid on purpose"),
        ("int3", "it asked for a debugger"),
        ("divide", "divided by zero"),
        ("null", "a null pointer"),
        ("kernel", "kernel's half of memory"),
        ("non-canonical", "0x8008000000000000 is not canonical"),
        ("write-code", "(r-x,"),
        ("run-data", "(rw-, anonymous memory), which does not allow that"),
        ("recursion", "the stack overflowed"),
    ];
    for (fault, cause) in causes {
        trace(&["--explain", "-e", "trace=!%syscall", &program, fault]).said(cause);
    }
}

#[test]
fn an_explanation_does_not_show_what_has_yet_to_arrive() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"int ends[2]; char b[9]; pipe(ends); if (!fork()) nap(50), write(ends[1], "l`ate", 5); else read(ends[0], b, 9)"#);
    let story = trace(&["--explain", "-e", "read", &program])
        .succeeded()
        .said(r#"read(3, "l`ate", 9) = 5"#)
        .stderr;
    assert_eq!(story.matches("l`ate").count(), 1, "{story}");
}

#[test]
fn watching_fills_no_hole_in_a_file() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"struct stat about; int fd = open("holes", O_RDWR | O_CREAT, 0600); ftruncate(fd, PAGE);
        write(open("/dev/null", O_WRONLY), mmap(0, PAGE, PROT_READ, MAP_SHARED, fd, 0), 3), fstat(fd, &about); return about.st_blocks"#,
    );
    trace(&[&program]).succeeded().said(r#""\0\0\0", 3) = 3"#);
}
