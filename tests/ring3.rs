//! The lab in which a student writes the small kernel.

use regex_lite::Regex;
use serde_json::Value;
use std::fs;
use std::process::Command;

use crate::docs::assert_quotes;
use crate::labs::{self, Student, in_grading_workshop};
use crate::support::*;

#[test]
fn each_chapter_and_both_solutions_pass_and_mistakes_are_caught() {
    let verdicts = labs::verify("ring3");
    assert_eq!(verdicts.matches("the kernel after chapter").count(), 10, "{verdicts}");
    assert_eq!(verdicts.matches("has full marks").count(), 2, "{verdicts}");
    assert!(verdicts.matches(" loses ").count() >= 20, "{verdicts}");
}

/// A block after `<!-- chapters done: N -->` is run on the kernel as it is then.
#[test]
fn the_chapters_show_real_output_and_name_real_files() {
    let block = Regex::new(
        r"(?s)<!-- chapters done: (\d+) -->\n```console\n\$ ringside boot ([^\n]*)\n(.*?)```",
    )
    .unwrap();
    let file = Regex::new(r"`((?:arch|kernel|user|examples|programs)/[\w/.-]+)`").unwrap();
    let (target, mut count) = (format!("{}/ring3-chapters", env!("CARGO_TARGET_TMPDIR")), 0);
    let files = project("labs/ring3/files");
    for page in fs::read_dir(files.join("chapters")).unwrap().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&page).unwrap();
        for found in file.captures_iter(&text) {
            assert!(
                project(&found[1]).exists() || files.join(&found[1]).exists(),
                "{page:?} names {}",
                &found[1]
            );
        }
        for found in block.captures_iter(&text) {
            let next = (found[1].parse::<u32>().unwrap() + 1).to_string();
            let student = Student::start(&["ring3", "--chapter", &next]);
            let line = format!("'{RINGSIDE}' boot --timeout 200 {} 2>&1", &found[2]);
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &line])
                .current_dir(student.0.path("my lab"))
                .env("CARGO_TARGET_DIR", &target);
            assert_quotes(&found[3], &finish_with_input(&mut shell, "").stdout, &page);
            count += 1;
        }
    }
    assert!(count > 12);
}

#[test]
fn a_student_may_add_files_and_gets_hints_and_causes() {
    let student = Student::start(&["ring3", "--chapter", "gdt"]);
    student.ringside(&["lab", "hint", "gdt"]).succeeded().said("Hint 1 of 3");
    student.ringside(&["lab", "grade", "boot"]).succeeded().said("milestone boot: 5/5");
    student
        .ringside(&["lab", "grade", "gdt"])
        .exited(1)
        .said("no 64-bit code segment for ring 3")
        .said("never loaded with `ltr`");

    student.edit("src/main.rs", "mod power;", "mod power;\nmod cpu { pub mod tables; }");
    student.edit(
        "src/main.rs",
        "    power::off(power::SUCCESS)",
        "    cpu::tables::init();\n    power::off(power::SUCCESS)",
    );
    student.ringside(&["lab", "grade", "gdt"]).exited(1).said("it does not compile");
    student
        .0
        .write("my lab/src/cpu/tables.rs", fs::read(project("examples/ring3/src/gdt.rs")).unwrap());
    student.ringside(&["lab", "grade", "gdt"]).succeeded().said("milestone gdt: 7/7");
    student.ringside(&["lab", "upgrade"]).succeeded().said("up to date");
    // The other commands go on using ringside's own kernel.
    student.ringside(&["run", "rings"]).succeeded();

    let scratch = Scratch::new();
    scratch
        .ringside(&["lab", "start", "ring3", "a", "--chapter", "12"])
        .exited(125)
        .said("11 (timer)");
    scratch
        .ringside(&["lab", "start", "ring3", "a", "--chapter", "2", "--language", "c"])
        .exited(125)
        .said("in Rust");
    scratch
        .ringside(&["lab", "start", "entry", "a", "--language", "c"])
        .exited(125)
        .said("for the lab ring3");
}

fn hand_in_the_c_solution(scratch: &Scratch, name: &str) {
    let student = Student::start(&["ring3", "--language", "c"]);
    student.ringside(&["boot", "."]).exited(124).printed("hello from ring 0\n");
    student.ringside(&["lab", "upgrade"]).succeeded().said("up to date");
    student
        .0
        .sh(&format!("cp -R '{}' 'my lab'", project("labs/ring3/solution-in-c/src").display()))
        .succeeded();
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    student.ringside(&["lab", "submit", scratch.path(name).to_str().unwrap()]).succeeded();
}

#[test]
fn a_class_is_graded_in_both_languages() {
    let scratch = Scratch::new();
    hand_in_the_c_solution(&scratch, "class/a.json");
    scratch.ringside(&["lab", "start", "ring3", "class/b", "--chapter", "3"]).succeeded();
    scratch.ringside(&["lab", "start", "ring3", "class/c"]).succeeded();
    // Its Makefile, its Cargo.toml and its names for files are the student's, and must run nothing.
    scratch.write("class/c/build.rs", "fn main() { panic!() }");
    let mut work: Value = serde_json::from_str(&scratch.read("class/a.json")).unwrap();
    work["files"]["Makefile"] = "kernel.elf:\n\tfalse".into();
    scratch.write("class/d.json", work.to_string());
    for (name, path) in [("e", "src/$(false).c"), ("f", "src/../../x.c")] {
        let mut work = work.clone();
        work["files"][path] = "".into();
        scratch.write(&format!("class/{name}.json"), work.to_string());
    }
    work["files"]["src/secret.c"] = format!("#include {:?}", scratch.path("class/a.json")).into();
    scratch.write("class/g.json", work.to_string());

    in_grading_workshop(&mut scratch.command(&[
        "lab",
        "grade",
        "--submissions",
        "class",
        "--csv",
        "marks.csv",
    ]))
    .succeeded();
    let rows = "a.json,ring3,…100,100…copy of one of the lab's own solutions
        b,ring3,…12,100…started at chapter 3
        c,ring3,…0,100
        d.json,ring3,…100,100
        e.json…needs another name
        f.json…needs another name
        g.json,ring3,…0,100…does not compile";
    assert_quotes(rows, &scratch.read("marks.csv"), &scratch.path("marks.csv"));
}

#[test]
fn gradescope_grades_a_milestone_with_an_instructors_own_check() {
    let scratch = Scratch::new();
    scratch.write(
        "private/ring3/checks.toml",
        "[[check]]\nname = 'mine'\nmilestone = 'table'\npoints = 50\nrun = 'mine.s'\nlook = ''\nexpect = { stop = '#UD', rax = '-38' }",
    );
    scratch.write(
        "private/ring3/mine.s",
        ".include \"common.inc\"\nSTART\nSYS syscall, 700\nstop: ud2",
    );
    scratch
        .ringside(&["lab", "--labs", "private", "autograder", "ring3", "--milestone", "table"])
        .succeeded();
    scratch.sh("unzip -q autograder.zip -d source && mkdir results").succeeded();
    let script = |name: &str| {
        in_grading_workshop(Command::new(scratch.path(name)).env("AUTOGRADER", scratch.path("")))
            .succeeded()
    };
    script("source/setup.sh");
    hand_in_the_c_solution(&scratch, "submission/submission.json");
    script("source/run_autograder");
    let results: Value = serde_json::from_str(&scratch.read("results/results.json")).unwrap();
    assert_eq!(results["score"], 58, "{results}");
}
