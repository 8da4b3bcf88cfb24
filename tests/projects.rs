//! The projects, as students and instructors use them.

use std::fs;
use std::{path::Path, process::Command};

use crate::labs::{self, Student};
use crate::support::*;

macro_rules! projects {
    ($($name:ident)*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        mod two_designs_pass_and_mistakes_are_caught {
            $(#[test]
            fn $name() {
                super::verify(stringify!($name));
            })*
        }
    };
}

projects!(shell signals cow futex journal scheduler swap sandbox batch);

fn verify(name: &str) {
    let verdicts = labs::verify(name);
    assert_eq!(verdicts.matches("has full marks").count(), 2, "{verdicts}");
    assert!(verdicts.matches(" loses ").count() >= 6, "{verdicts}");
    assert!(verdicts.contains("\"forges ") || name == "shell", "{verdicts}");
}

fn copy(student: &Student, from: &str, to: &str) {
    student.0.write(&format!("my lab/{to}"), fs::read(project(from)).unwrap());
}

#[test]
fn a_race_is_graded_with_a_seed_that_repeats_it() {
    let student = Student::start(&["futex"]);
    student.ringside(&["lab", "hint"]).succeeded().said("ringside lab hint mutex");
    student.ringside(&["lab", "hint", "mutex"]).said("Hint 1 of 3");
    student.ringside(&["lab", "hint", "wait"]).said("Hint 1 of 4");
    student.ringside(&["lab", "hint", "mutx"]).exited(125).said("There are: wait, keys, mutex");

    copy(&student, "labs/futex/solution/futex.rs", "kernel/src/process/futex.rs");
    student.ringside(&["lab", "grade", "keys"]).succeeded().said("milestone keys: 7/7");
    let marks = student.ringside(&["lab", "grade", "excludes"]).exited(1).stdout;
    let after = |label: &str| marks.split(label).nth(1).unwrap().lines().next().unwrap().trim();
    let words: Vec<&str> = after("ran ").split(' ').collect();
    assert!(words.contains(&"--schedule"), "{marks}");
    for command in [&["run"][..], &["trace", "-f", "-o", "/dev/null"]] {
        student.ringside(&[command, &words].concat()).said(after("happened  output:"));
    }
}

#[test]
fn a_check_with_a_disk_gives_commands_that_repeat_it() {
    let student = Student::start(&["journal"]);
    let path = format!(
        "{}:{}",
        Path::new(RINGSIDE).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    for (check, failure) in
        [("names", "the file system is broken"), ("foreign", "what fsync had promised is gone")]
    {
        let report = student.ringside(&["lab", "grade", check]).exited(1).said(failure).stdout;
        let commands = report.split_once("repeat ").unwrap().1.split_once("expected ").unwrap().0;
        let mut shell = Command::new("timeout");
        shell
            .args(["240", "sh", "-ec", commands])
            .env("PATH", &path)
            .current_dir(student.0.path("my lab"));
        labs::in_workshop(&mut shell).exited(1).said(failure);
    }
}

#[test]
fn a_shell_runs_the_hosts_own_programs_as_its_sh_does() {
    if !ON_X86_LINUX {
        return;
    }
    let student = Student::start(&["shell"]);
    copy(&student, "labs/shell/solution/shell.rs", "shell.rs");
    let script =
        "seq 30000 > n\ngrep 77 < n | sort -r | head -3\nyes | head -1 >> n\ntail -2 n &\nwait\n";
    let mut ours = student.0.command(&["run", "--timeout", "100", "my lab/shell.rs"]);
    let theirs = finish_with_input(Command::new("sh").current_dir(student.0.path("")), script);
    finish_with_input(&mut ours, script).succeeded().printed(&theirs.succeeded().stdout);
}

#[test]
fn linux_passes_the_checks_that_claim_its_answers() {
    if !ON_X86_LINUX {
        return;
    }
    for (name, checks) in [("signals", &[][..]), ("futex", &["refuses", "bits", "many-words"])] {
        let (student, program) = (Student::start(&[name]), format!("{name}-check"));
        let save = format!("/usr/local/bin/{program}:../{program}");
        let usage = student.ringside(&["run", "--save", &save, &program]).exited(2).stderr;
        let all: Vec<&str> = usage.lines().filter_map(|line| line.strip_prefix("  ")).collect();
        assert!(all.len() > 10);
        // `stopped` needs leave to trace, which a container may not give.
        let chosen = all.iter().filter(|check| checks.is_empty() || checks.contains(check));
        for check in chosen.filter(|check| **check != "stopped") {
            // Some take it that a short sleep lets another thread run, which a busy host may not.
            let run = || student.0.on_host(&[&format!("./{program}"), check]);
            (0..9)
                .map(|_| run())
                .find(|ran| ran.stdout == "ok\n")
                .unwrap_or_else(run)
                .printed("ok\n");
        }
    }
}

#[test]
fn every_question_has_an_answer_that_no_student_gets() {
    let command = fs::read(RINGSIDE).unwrap();
    assert!(!String::from_utf8_lossy(&command).contains("# Key: "));
    let folders = fs::read_dir(project("labs")).unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|folder| !folder.ends_with("playground")) {
        let numbered = |file: &str, heading: &str| {
            let text = fs::read_to_string(folder.join(file)).unwrap();
            let lines = text.split_once(heading).unwrap().1.lines();
            lines.filter(|line| line.starts_with(char::is_numeric)).count()
        };
        assert_eq!(
            numbered("handout.md", "## Questions"),
            numbered("key.md", "# Key"),
            "{folder:?}"
        );
    }

    // Nor when the project is an instructor's own, and so goes into the student's folder.
    let scratch = Scratch::new();
    scratch
        .sh(&format!("mkdir private && cp -R '{}' private/mine", project("labs/futex").display()));
    scratch.ringside(&["lab", "--labs", "private", "export", "mine", "out"]).succeeded();
    assert!(scratch.read("out/.ringside/lab.json").contains("starter/futex.rs"));
    scratch
        .sh("grep -r -l -e '# Key' -e 'const WANTED: u32' -e 'struct Tickets' -e 'static QUEUES' out")
        .exited(1);
}
