//! Our traces against real strace on the host, line for line.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use regex_lite::Regex;
use std::collections::BTreeMap;
use std::fs;

use crate::cases::runs;
use crate::support::*;

/// Addresses, ids and times; and what describes the machine, such as its disk's size.
const MASKS: [(&str, &str); 24] = [
    (r"0x[0-9a-f]{5,}", "ADDRESS"),
    (r"(tv_sec|tv_nsec|tv_usec|si_pid|si_uid)=\d+", "$1=N"),
    // Whether a short program is charged a clock tick is chance, and only a count above 0 has a comment.
    (r"(si_[us]time|tms_\w+)=(0\b|\d+ /\* [\d.]+ s \*/)", "$1=TICKS"),
    (r"^((get|set_tid|clone|fork|vfork|wait4).*= )\d+$", "${1}ID"),
    (r"^(wait4|kill|tkill)\(\d+", "$1(ID"),
    (r"^(rt_sigreturn.*= )\d+$", "${1}RAX"),
    (r#"^getrandom\(".*""#, "getrandom(BYTES"),
    (r"\{f_type=.*", "{THE DISK}"),
    (r"^(syscall_\w+|tuxcall)\(.*\)", "$1(LEFTOVERS)"),
    (r"S_IFIFO\|0\d+", "S_IFIFO"),
    (
        r#"^(write\(1, ".*(call 39 left|process \d|ADDRESS|, the last|: user )).*"#,
        "write(1, A NUMBER THAT VARIES)",
    ),
    (r#"^write\(2, ".* copied, .*"#, "write(2, A SPEED)"),
    (r#"^execve\("[^"]*", \["[^"]*"(\.\.\.)?"#, "execve(PATH"),
    (r"rlim_max=[^}]*", "rlim_max=N"),
    (r"(l_pid|uptime|\w+ram|procs|\w+swap)=\d+|loads=\[.*?\]", "$1=N"),
    (r"^(waitid\(P_PID, |tgkill\(|rt_(tg)?sigqueueinfo\()\d+(, \d+)?", "${1}ID"),
    (r"^((times|setsid)\(.*= )\d+$|parent_tid=\[\d+", "${1}N"),
    (r"\d{10} (/\* |\()20[2-9]\d-[\dT:+-]+", "NOW"),
    (r"stx_mask=[A-Z_|]+", "stx_mask=THE DISK'S"),
    (r#"nodename="[^"]*""#, "nodename=NAME"),
    // Only newer versions of strace name it.
    (r"SO_TYPE, \[SOCK_STREAM", "SO_TYPE, [1"),
    // A sound card's request that has the same number.
    (r"SNDCTL_\w+ or ", ""),
    (r#"^(execve\()"/[^"]*""#, "${1}PATH"),
    (r" +=", " ="),
];

/// Each thread's lines, with its interrupted calls made whole again, in the order that the threads began.
fn normalize(trace: &str) -> Vec<String> {
    let masks = MASKS.map(|(pattern, with)| (Regex::new(pattern).unwrap(), with));
    let resumed = Regex::new(r" <unfinished \.\.\.>\n<\.\.\. \w+ resumed>").unwrap();
    let (mut threads, mut first) = (BTreeMap::<u32, String>::new(), None);
    for (tid, line) in trace.lines().filter_map(|line| line.split_once(' ')) {
        let tid: u32 = tid.parse().unwrap();
        // The host's ids may run out and start again from the bottom.
        let age = tid.wrapping_sub(*first.get_or_insert(tid));
        *threads.entry(age).or_default() += &format!("{}\n", line.trim_start());
    }
    let mask = |line: &str| {
        masks
            .iter()
            .fold(line.to_owned(), |line, (pattern, with)| pattern.replace_all(&line, *with).into())
    };
    threads
        .values()
        .map(|lines| {
            resumed.replace_all(lines, "").lines().map(mask).collect::<Vec<_>>().join("\n")
        })
        .collect()
}

/// Returns our lines.
fn compare(words: &[&str]) -> String {
    let (host, guest) = (Scratch::new(), Scratch::new());
    host.on_host(&[&["env", "TZ=UTC0", "strace", "-E", "TZ", "-f", "-o", "trace"], words].concat());
    guest.ringside(&[&["trace", "-f", "-e", "trace=%syscall", "-o", "trace"], words].concat());
    let (theirs, ours) = (normalize(&host.read("trace")), normalize(&guest.read("trace")));
    assert!(
        theirs[0].starts_with("execve(") && ours.len() == theirs.len(),
        "{words:?}: {ours:#?}\n{theirs:#?}"
    );
    for (ours, theirs) in ours.iter().zip(&theirs) {
        // When a parent hears of its child is a race.
        let without_sigchld = |lines: &str| {
            lines
                .lines()
                .filter(|line| !line.starts_with("--- SIGCHLD"))
                .collect::<Vec<_>>()
                .join("\n")
        };
        assert_same_lines(
            &without_sigchld(ours),
            &without_sigchld(theirs),
            &format!("the trace of {words:?}"),
        );
        let notice = |lines: &str| {
            lines.lines().find(|line| line.starts_with("--- SIGCHLD")).map(String::from)
        };
        assert!(notice(theirs).is_none() || notice(ours).is_some(), "{words:?}");
    }
    ours.join("\n")
}

#[test]
fn lessons() {
    let scratch = Scratch::named("lessons");
    // The rest need root or a disk, or make as many calls as time allows.
    let commands = [
        "rings",
        "write",
        "enosys",
        "efault",
        "privileged",
        "isolation",
        "page-fault",
        "timer 500",
        "mode-switch",
        "device-interrupt",
        "signal",
        "vdso",
        "read-file",
        "buffering 100",
        "system-time 20",
    ];
    for command in commands {
        let mut words: Vec<&str> = command.split(' ').collect();
        let (guest, host) =
            (format!("/usr/local/bin/{}", words[0]), scratch.path(words[0]).display().to_string());
        run(&["shell", "--save", &format!("{guest}:{host}"), "-c", ":"]).succeeded();
        words[0] = &host;
        compare(&words);
    }
}

#[test]
fn cases() {
    let scratch = Scratch::named("cases");
    for name in [
        "efault",
        "faults",
        "registers",
        "start",
        "table",
        "fault-info",
        "pipes",
        "preemption",
        "signal-state",
    ] {
        let source = project(&format!("tests/cases/{name}.c"));
        for compiler in compilers() {
            let program = scratch.compile(compiler, &source, &["-static"]);
            for arguments in runs(&fs::read_to_string(&source).unwrap()) {
                compare(
                    &[&program]
                        .into_iter()
                        .chain(&arguments)
                        .map(String::as_str)
                        .collect::<Vec<_>>(),
                );
            }
        }
    }
}

/// A new row in the table fails this until every-call.c makes that call both ways.
#[test]
fn every_call_succeeding_and_failing() {
    let cannot_fail = "brk rt_sigreturn sched_yield alarm getpid exit umask getuid getgid geteuid getegid getppid getpgrp sync gettid set_tid_address exit_group munlockall personality";
    // The last eight need root, extended attributes, or a program that strace is not tracing.
    let cannot_succeed = "pause rt_sigsuspend rt_sigreturn restart_syscall exit exit_group setgroups getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr ptrace";
    let scratch = Scratch::named("calls");
    let trace = compare(&[&scratch.compile(
        compilers()[0],
        &project("tests/programs/every-call.c"),
        &["-static"],
    )]);
    for row in run(&["shell", "--", "-c", "cat /proc/syscalls"]).succeeded().stdout.lines() {
        let name = row.split(' ').nth(1).unwrap();
        let lines = || trace.lines().filter(|line| line.starts_with(&format!("{name}(")));
        let failed = |line: &str| line.contains(") = -1 E") || line.contains(") = ?");
        let is_in = |list: &str| list.split(' ').any(|known| known == name);
        assert!(lines().count() > 0, "{name} is never called");
        assert!(is_in(cannot_fail) || lines().any(failed), "{name} never fails");
        assert!(is_in(cannot_succeed) || !lines().all(failed), "{name} never succeeds");
    }
}

/// The other programs end so soon that these counts are nearly always 0.
#[test]
fn clock_ticks_are_shown_in_seconds_too() {
    let scratch = Scratch::named("ticks");
    let program = scratch.program(
        "if (!fork()) { for (volatile long i = 0; i < 100000000; i++) {} _exit(0); }
         wait(0), syscall(SYS_times, (long[4]){0})",
    );
    compare(&[&program]);
    let trace = scratch.ringside(&["trace", "-e", "trace=times", &program]).succeeded().stderr;
    let shown = Regex::new(r"tms_cutime=(\d+) /\* (\d+)\.(\d\d) s \*/").unwrap();
    let numbers = shown.captures(&trace).expect(&trace);
    let [ticks, seconds, hundredths] = [1, 2, 3].map(|it| numbers[it].parse::<u64>().unwrap());
    assert_eq!(ticks, 100 * seconds + hundredths);
}

#[test]
fn dd() {
    compare(&["/usr/bin/dd", "if=/dev/zero", "of=zeros", "bs=1", "count=20"]);
}

#[test]
fn the_table_of_counts() {
    let words = [
        "-c",
        "-o",
        "table",
        "/usr/bin/dd",
        "if=/dev/zero",
        "of=/dev/null",
        "count=500",
        "status=none",
    ];
    let (host, guest) = (Scratch::new(), Scratch::new());
    host.on_host(&[&["strace"], &words[..]].concat()).succeeded();
    guest.ringside(&[&["trace"], &words[..]].concat()).succeeded();
    let counts = |table: String| {
        let mut rows: Vec<String> = table
            .lines()
            .take_while(|line| !line.is_empty())
            .map(|line| line[30..].into())
            .collect();
        rows.sort();
        (table.lines().next().unwrap().to_owned(), rows)
    };
    assert_eq!(counts(guest.read("table")), counts(host.read("table")));
}
