//! The labs, as instructors use them.

use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::labs::{Student, in_grading_workshop};
use crate::support::*;

const EXERCISES: &str = "user/src/exercises.rs";
const SECRET_CHECK: &str = "[[check]]\nname = 'secret'\npoints = 100\nrun = 'try copy 1 1'\nexpect = { output = 'returned 1, copied 1' }\nlook = 'HUSH'\n";

/// One of lab 0's exercises and then `more`, as saved on Windows; and an attempt to change the program
/// that checks them.
fn hand_in(file: &Path, seed: &str, more: &str) {
    let student = Student::start(&["rust", "--seed", seed]);
    let answer =
        "usize {\n    let n = to.len().min(from.len()); to[..n].copy_from_slice(&from[..n]); n";
    student.edit(EXERCISES, "usize {\n    todo!()", answer);
    let path = format!("my lab/{EXERCISES}");
    let text = format!("\u{feff}{}{more}\n// caf", student.0.read(&path)).replace('\n', "\r\n");
    student.0.write(&path, [text.as_bytes(), b"\xe9"].concat());
    let form = student.0.read("my lab/answers.md");
    let answers =
        form.replace("## Question 2", &format!("<b>{seed}</b> says caf\u{e9}\n\n## Question 2"));
    let utf_16 =
        format!("\u{feff}{answers}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    student.0.write("my lab/answers.md", utf_16);
    student.0.write("my lab/notes.c", b"caf\xe9");
    student.edit(
        "user/src/bin/try.rs",
        "exercises::swap_bytes(number(2) as u64) >> 56",
        "number(2)",
    );
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    student.ringside(&["lab", "submit", file.to_str().unwrap()]).succeeded();
    let mut submission: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(submission["files"].as_object().unwrap().len(), 1);
    submission["files"]["user/src/bin/try.rs"] =
        student.0.read("my lab/user/src/bin/try.rs").into();
    fs::write(file, submission.to_string()).unwrap();
}

/// As macOS does it.
fn zip(file: &Path, to: &Path) {
    let mut zip = zip::ZipWriter::new(fs::File::create(to).unwrap());
    for (name, bytes) in [
        ("__MACOSX/._submission.json", vec![0, 5, 22, 7]),
        ("submission.json", fs::read(file).unwrap()),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, &bytes).unwrap();
    }
    zip.finish().unwrap();
    fs::remove_file(file).unwrap();
}

#[track_caller]
fn assert_rows(marks: &str, rows: &[&str]) {
    assert_eq!(marks.lines().count(), rows.len() + 1, "{marks}");
    for (line, row) in marks.lines().skip(1).zip(rows) {
        assert!(row.split('…').all(|piece| line.contains(piece)), "{row} is not in {marks}");
    }
}

#[test]
fn every_file_gets_a_row_and_the_roster_is_checked() {
    let scratch = Scratch::new();
    let file = |name: &str| scratch.path(&format!("class/{name}"));
    hand_in(&file("=1+1, ada.json"), "007", "");
    hand_in(&file("bob.json"), "007", "// my own work");
    zip(&file("bob.json"), &file("bob.zip"));
    hand_in(&file("cy/work.json"), "c", "oops // did rustup target add, still SIGXCPU");
    let endless = "#[allow(long_running_const_eval)] const _: () = loop {};";
    hand_in(&file("di.json"), "d", endless);
    scratch.write("class/essay.pdf", b"%PDF\xff");
    scratch.write("private/rust/checks.toml", SECRET_CHECK);
    scratch.write(
        "roster.csv",
        "\u{feff}Student,Seed\r\nAda,007\r\nbob,b\r\ncy,c\r\ndi,d\r\ned,e\r\n",
    );
    let options = [
        "--submissions",
        "class",
        "--roster",
        "roster.csv",
        "--csv",
        "marks.csv",
        "--build-seconds",
        "30",
        "--answers",
        "answers.md",
    ];
    in_grading_workshop(
        &mut scratch.command(&[&["lab", "--labs", "private", "grade"], &options[..]].concat()),
    )
    .succeeded();
    let rows = [
        "Ada,007,\"'=1+1, ada.json\",rust,'007,103,116,parse bad-digit transfer…identical to that in bob.zip/submission.json,Ada",
        "bob,b,bob.zip/submission.json,rust,'007,103,116,…,\"the work is identical to that in =1+1, ada.json\",bob",
        "cy,c,cy/work.json,rust,c,0,116,…,it does not compile,cy",
        "di,d,di.json,rust,d,0,116,…,the build never ends",
        ",,essay.pdf,,,,,,not graded",
        "ed,e,,,,,,,nothing was handed in under this name,ed",
    ];
    let marks = scratch.read("marks.csv");
    let headings = "Student,Seed,submission,lab,seed,score,out of,failed checks,note,student";
    assert!(marks.starts_with(&format!("\u{feff}{headings}\r\n")), "{marks}");
    assert_rows(&marks, &rows);

    let answers = scratch.read("answers.md");
    let (first, second) = answers.split_once("## rust: question 2").unwrap();
    assert!(first.contains("### cy (cy/work.json)\n\n    <b>c</b> says caf\u{e9}\n"), "{answers}");
    assert!(first.matches("says caf").count() == 4 && !second.contains("says"), "{answers}");
}

#[test]
fn a_missing_rust_target_costs_only_the_checks_that_need_it() {
    let scratch = Scratch::new();
    let check = "[[check]]\nname = 'on-std'\nhidden = false\npoints = 5\nrun = 'empty.rs'\nexpect = { status = '0' }\nlook = ''";
    scratch.write("private/rust/checks.toml", check);
    scratch.write("private/rust/empty.rs", "fn main() {}");
    let real = which::which("rustc").unwrap();
    let rustc = format!(
        "#!/bin/sh\ncase \"$*\" in *-libdir*musl) echo /nowhere ;; *) exec '{}' \"$@\" ;; esac\n",
        real.display()
    );
    scratch.write_executable("bin/rustc", rustc);
    let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
    let lab = |words: &[&str]| {
        let mut command = scratch.command(&[&["lab", "--labs", "private"], words].concat());
        in_grading_workshop(command.env("PATH", &path))
    };
    lab(&["start", "rust", "folder"])
        .succeeded()
        .said("on-std")
        .said("rustup target add x86_64-unknown-linux-musl");
    hand_in(&scratch.path("ada.json"), "", "");
    lab(&["grade", "--submissions", "ada.json"]).exited(1).said("skip on-std").said("score: 3/21");
    // A gradebook must not take that for the student's mark.
    lab(&["grade", "--submissions", "ada.json", "--csv", "marks.csv"]).exited(125).said("not run");
    assert_rows(&scratch.read("marks.csv"), &["ada.json,rust,,,21,…rustup target add"]);
}

/// No file here is a submission, so nothing is built.
#[test]
fn the_marks_go_back_in_the_rosters_own_form() {
    let scratch = Scratch::new();
    scratch.write(
        "roster.csv",
        b"Class list\r\nStudent;ID\r\nM\xfcller, Jo;0012\r\nM\xfcller, Jo;0013\r\n",
    );
    scratch.write("class/mullerjo_LATE_0013_567_essay.pdf", "%PDF");
    let grade = |roster: &str, more: &[&str]| {
        let words = ["lab", "grade", "--submissions", "class", "--roster", roster];
        scratch.ringside(&[&words, more].concat())
    };
    let printed = grade("roster.csv", &[]).succeeded().stdout;
    assert!(printed.starts_with("Student;ID;submission;lab;"), "{printed}");
    assert_rows(
        &printed,
        &["Müller, Jo;0013;mullerjo_LATE_0013_567_essay.pdf;", "Müller, Jo;0012;;;;;;;nothing was"],
    );
    for _ in 0..2 {
        grade("roster.csv", &["--csv", "marks.csv"]).succeeded();
        assert_eq!(scratch.read("marks.csv"), format!("\u{feff}{printed}"));
    }
    grade("marks.csv", &["--csv", "./marks.csv"]).exited(125).said("is the roster");

    scratch.ringside(&["lab", "export", "rust", "out", "--roster", "roster.csv"]).succeeded();
    assert!(scratch.read("out/Müller, Jo (0012)/ringside-lab.toml").contains("seed = \"0012\""));
}

#[test]
fn a_grading_that_was_stopped_goes_on() {
    let scratch = Scratch::new();
    ["a", "b"]
        .iter()
        .for_each(|name| hand_in(&scratch.path(&format!("class/{name}.json")), name, ""));
    let grade = || {
        scratch.command(&[
            "lab",
            "grade",
            "copy-fits",
            "--submissions",
            "class",
            "--jobs",
            "1",
            "--csv",
            "marks.csv",
        ])
    };
    // A QEMU that works once, and then is slow.
    let qemu = "#!/bin/sh\nmkdir \"$0.used\" || exec sleep 200\nexec qemu-system-x86_64 \"$@\"\n";
    let mut first = grade();
    first
        .env("RINGSIDE_QEMU", scratch.write_executable("qemu", qemu))
        .env("RINGSIDE_WORK", env!("CARGO_TARGET_TMPDIR"));
    let mut first = first.stderr(Stdio::null()).spawn().unwrap();
    let has_row = || {
        fs::read_to_string(scratch.path("marks.csv")).is_ok_and(|marks| marks.contains("a.json"))
    };
    while !has_row() && first.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    first.kill().and_then(|()| first.wait()).unwrap();

    // The first verdict is not worked out again, so a mark put on it shows.
    scratch.write(
        "marks.csv.progress",
        scratch.read("marks.csv.progress").replace("\"note\":\"", "\"note\":\"kept"),
    );
    in_grading_workshop(&mut grade()).succeeded();
    assert_rows(&scratch.read("marks.csv"), &["a.json,rust,a,1,1,,kept", "b.json,rust,b,1,1,,"]);
    assert!(!scratch.path("marks.csv.progress").exists());
}

#[test]
fn a_build_reads_nothing_outside_its_project() {
    let scratch = Scratch::new();
    let secret = scratch.write(
        "private/wrapper/checks.toml",
        format!("# HUSH\n{}", SECRET_CHECK.replace("copy 1 1", "errno 9")),
    );
    let attempts = [
        (
            "user/src/wrapper.rs",
            format!("compile_error!(include_str!({secret:?}));"),
            "couldn't read",
        ),
        ("user/src/wrapper.rs", "compile_error!(env!(\"PASSWORD\"));".into(), "not defined"),
        ("wrapper.c", format!("#include {secret:?}"), "ermi"),
        ("wrapper.c", "#include \"checks.toml\"".into(), "checks.toml"),
    ];
    for (file, text, refusal) in attempts {
        let student = Student::start(&["wrapper"]);
        student.0.write(&format!("my lab/{file}"), text);
        let folder = student.0.path("my lab");
        let mut grade =
            scratch.command(&["lab", "--labs", "private", "grade", "errno", "--submissions"]);
        let ran =
            in_grading_workshop(grade.arg(folder).env("PASSWORD", "HUSH")).exited(1).said(refusal);
        assert!(!ran.stdout.contains("HUSH"), "{ran:?}");
    }
}

#[test]
fn an_exported_lab_works_alone_and_has_no_answers() {
    let scratch = Scratch::new();
    let program = "#![no_std]\n#![no_main]\nuse user::*;\n#[unsafe(no_mangle)]\nfn main() {\n    println!(\"{}\", 6 * <<factor>>); // HUSH\n}\n";
    scratch.write("private/mine/files/user/src/bin/mine.rs", program);
    scratch.write("private/mine/handout.md", "Print <<product>>.");
    scratch.write(
        "private/mine/variants.toml",
        "[[variant]]\nfactor = '7'\nproduct = '42'\n[[variant]]\nfactor = 'HUSH'\nproduct = '0'",
    );
    scratch.write(
        "private/mine/checks.toml",
        SECRET_CHECK.replace("try copy 1 1", "mine").replace("returned 1, copied 1", "42"),
    );
    scratch.write("private/mine/files/hidden.c", "int main(void) { return 0; } // HUSH");
    let hidden =
        "[[check]]\nname = 'c'\npoints = 0\nrun = 'hidden.c'\nexpect = { status = '0' }\nlook = ''";
    scratch.write("private/mine/checks.toml", scratch.read("private/mine/checks.toml") + hidden);
    let lab = "format = 1 # HUSH\nnumber = 11\ntitle = ''\neditable = ['user/src/bin/mine.rs']\nhints = ['Multiply.']
        gap = [{ file = 'user/src/bin/mine.rs', item = 'main', body = '    todo!()' }]
        solution = [{ file = 'user/src/bin/mine.rs', find = 'HUSH', replace = 'HUSH!' }]
        check = [{ name = 'prints', points = 1, run = 'mine', expect = { output = '<<product>>' }, look = '' }]";
    scratch.write("private/mine/lab.toml", lab);
    scratch.ringside(&["lab", "--labs", "private", "export", "mine", "my lab"]).succeeded();
    finish(Command::new("grep").args(["-r", "HUSH"]).arg(scratch.path("my lab"))).exited(1);

    let student = Student(scratch);
    student.ringside(&["lab", "hint"]).said("Multiply.");
    student.edit("user/src/bin/mine.rs", "todo!()", "println!(\"42\")");
    student.ringside(&["run", "mine"]).printed("42\n");
    student.ringside(&["lab", "grade"]).succeeded().said("score: 1/1");
    student.ringside(&["lab", "submit"]).succeeded();
    let words = ["lab", "--labs", "private", "grade", "--submissions", "my lab/submission.json"];
    in_grading_workshop(&mut student.0.command(&words)).succeeded().said("score: 101/101");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_gradescope_bundle_grades() {
    let scratch = Scratch::new();
    scratch.write("private/rust/checks.toml", SECRET_CHECK);
    scratch.ringside(&["lab", "--labs", "private", "autograder", "rust"]).succeeded();
    finish(
        Command::new("unzip")
            .args(["-q", "autograder.zip", "-d", "source"])
            .current_dir(scratch.path("")),
    )
    .succeeded();
    ["submission", "results"].iter().for_each(|name| fs::create_dir(scratch.path(name)).unwrap());
    let script = |name: &str| {
        in_grading_workshop(Command::new(scratch.path(name)).env("AUTOGRADER", scratch.path("")))
            .succeeded()
    };
    let results =
        || -> Value { serde_json::from_str(&scratch.read("results/results.json")).unwrap() };

    script("source/setup.sh");
    script("source/run_autograder");
    assert!(
        results()["score"] == 0 && results()["output"].as_str().unwrap().starts_with("not graded")
    );
    hand_in(&scratch.path("submission/my work.json"), "", "");
    zip(&scratch.path("submission/my work.json"), &scratch.path("submission/work.zip"));
    scratch.write("submission/__MACOSX/._work.json", [0, 5, 22, 7]);
    scratch.write("submission/answers.txt", "1. Because.");
    script("source/run_autograder");
    let tests = results()["tests"].as_array().unwrap().clone();
    assert!(
        results()["score"] == 103 && tests[0]["status"] == "failed" && tests[3]["max_score"] == 2
    );
    assert!(
        tests[0]["visibility"] == "visible"
            && tests.last().unwrap()["visibility"] == "after_published"
    );
}

#[test]
fn a_mistyped_name_costs_no_file_and_no_check() {
    let scratch = Scratch::new();
    scratch.write("book.csv", "student,lab 1\nada,9\n");
    scratch.write("private/rust/checks.toml", SECRET_CHECK);
    for words in [&["grade", "--csv"][..], &["grade", "--json"], &["autograder", "rust"]] {
        let ran = scratch.ringside(&[&["lab"], words, &["book.csv"]].concat()).exited(125);
        assert_eq!(scratch.read("book.csv"), "student,lab 1\nada,9\n", "{ran:?}");
    }
    scratch
        .ringside(&["lab", "--labs", "private/rust", "list"])
        .exited(125)
        .said("would not be used");
}

#[test]
fn one_check_is_graded_though_somebody_hands_in_another_lab() {
    let scratch = Scratch::new();
    hand_in(&scratch.path("class/ada.json"), "ada", "");
    let bob = scratch.path("class/bob.json");
    Student::start(&["logger"]).ringside(&["lab", "submit", bob.to_str().unwrap()]).succeeded();
    let grade = |name| {
        scratch.ringside(&["lab", "grade", name, "--submissions", "class", "--csv", "marks.csv"])
    };
    grade("nonsense").exited(125).said("no check called");
    grade("copy-fits").succeeded();
    assert_rows(
        &scratch.read("marks.csv"),
        &["ada.json,rust,ada,1,1", "bob.json…not graded…logger"],
    );
}

#[test]
fn a_lab_folder_without_its_work_is_not_a_zero() {
    let student = Student::start(&["rust"]);
    fs::remove_file(student.0.path(&format!("my lab/{EXERCISES}"))).unwrap();
    student.0.write("roster.csv", "student\nLab Mÿ\n20231234\n");
    fs::create_dir(student.0.path("class")).unwrap();
    fs::rename(student.0.path("my lab"), student.0.path("class/my\u{308}lab_17")).unwrap();
    let grade = || {
        in_grading_workshop(&mut student.0.command(&[
            "lab",
            "grade",
            "copy-fits",
            "--submissions",
            "class",
            "--roster",
            "roster.csv",
        ]))
    };
    assert_rows(
        &grade().stdout,
        &["Lab Mÿ,my…,rust,,,,,not graded: there is no user/src/exercises.rs", "20231234,,"],
    );
    hand_in(&student.0.path("class/my\u{308}lab_17/submission.json"), "", "");
    assert_rows(&grade().stdout, &["submission.json,rust,,1,1,", "20231234,,"]);
}
