//! What was made with an earlier release still works. That release itself made the files in released/.

use std::fs;
use std::process::Command;

use crate::labs::{Student, in_grading_workshop, in_workshop};
use crate::support::*;

fn old_folder() -> Student {
    let scratch = Scratch::new();
    let archive = project("tests/released/0.1.0-folder.tar.gz");
    finish(Command::new("tar").arg("-xzf").arg(archive).current_dir(scratch.path(""))).succeeded();
    fs::rename(scratch.path("syscall"), scratch.path("my lab")).unwrap();
    Student(scratch)
}

/// Returns how many labs the class has work for.
fn assert_full_marks(class: &str) -> usize {
    let class = project(class);
    let mut grade = ringside(&["lab", "grade", "--submissions", class.to_str().unwrap()]);
    let mut labs = std::collections::BTreeSet::new();
    for row in in_grading_workshop(&mut grade).succeeded().stdout.lines().skip(1) {
        let cells: Vec<&str> = row.split(',').collect();
        assert!(cells[3] == cells[4] && cells[3].parse::<u32>().unwrap() >= 10, "{row}");
        assert!(!row.contains("it touches"), "{row}");
        labs.insert(cells[1].to_owned());
    }
    labs.len()
}

#[test]
fn right_work_from_each_release_has_full_marks_in_every_lab() {
    assert_eq!(assert_full_marks("tests/released/0.1.0"), 11);
    assert_eq!(assert_full_marks("tests/released/0.2.0.zip"), 21);
}

/// The folder that 0.2.0 made for `cow`, with its solution in it. A private lab of format 1 is started on
/// that release's kernel, and the fingerprint shows that the starter is the same.
fn cow_folder_from_0_2_0() -> Student {
    let scratch = Scratch::new();
    let archive = project("cli/coursework/releases/0.2.0.tar.gz");
    scratch.sh(&format!("tar -xzf '{}' labs/cow", archive.display())).succeeded();
    scratch.ringside(&["lab", "--labs", "labs", "start", "cow", "my lab"]).succeeded();
    scratch.sh("rm 'my lab/.ringside/lab.json' 'my lab/answers.md'").succeeded();

    let mut zip =
        zip::ZipArchive::new(fs::File::open(project("tests/released/0.2.0.zip")).unwrap()).unwrap();
    let work: serde_json::Value =
        serde_json::from_reader(zip.by_name("cow.json").unwrap()).unwrap();
    let origin = format!("release = \"0.2.0\"\nstarter = {}", work["starter"]);
    assert!(scratch.read("my lab/ringside-lab.toml").contains(&origin));
    for (path, text) in work["files"].as_object().unwrap() {
        scratch.write(&format!("my lab/{path}"), text.as_str().unwrap());
    }
    Student(scratch)
}

#[test]
fn a_failure_in_a_folder_from_0_2_0_repeats_under_every_command() {
    let (student, table) = (cow_folder_from_0_2_0(), "arch/src/page_table.rs");
    let repeat = |report: &Ran, command: &[&str]| {
        let line = report.stdout.split_once("  ringside run ").unwrap().1.lines().next().unwrap();
        student.ringside(&[command, &line.split(' ').collect::<Vec<&str>>()].concat())
    };
    let flush = "        self.flush(range.clone());\n        result";
    student.edit(table, flush, "        result // no flush");
    let report = student.ringside(&["lab", "grade", "apart"]).exited(1);
    let failure = report.stdout.split_once("happened  output: ").unwrap().1.lines().next().unwrap();
    for command in [&["run"][..], &["trace", "-o", "/dev/null"], &["debug", "--ex", "continue"]] {
        repeat(&report, command).said(failure);
    }
    student.edit(table, "        result // no flush", flush);

    // It goes round for ever at a page that is absent, so a debugger must leave pages absent.
    student.edit(
        table,
        "(0, _) => {}",
        "(0, 1) if range.end - range.start > PAGE_SIZE => continue,\n(0, _) => {}",
    );
    let report = student.ringside(&["lab", "grade", "pages"]).exited(1);
    // The loop calls other functions, and may be stopped in any of them.
    let report = report
        .said("backtrace:")
        .said("visit_below (arch/src/page_table.rs:")
        .said("and at make_slot, find_slot");
    repeat(&report, &["debug", "--timeout", "15", "--ex", "continue"])
        .exited(124)
        .said("the kernel hung");
    student.edit(table, "(0, 1) if range.end - range.start > PAGE_SIZE => continue,\n", "");

    student.ringside(&["lab", "submit"]).succeeded().said("the new file answers.md");
    assert!(student.0.read("my lab/submission.json").contains("\"release\": \"0.2.0\""));
    // The solution uses names that today's kernel no longer has, so it stays where it works.
    student.ringside(&["lab", "upgrade"]).exited(125).said("nothing has been changed");
    student.ringside(&["lab", "grade", "ranges"]).succeeded();
}

/// The lab quotes a comment that only 0.2.0's kernel has. Its programs know nothing of the grader.
#[test]
fn a_private_lab_of_format_1_keeps_its_kernel_and_sees_through_a_forgery() {
    let scratch = Scratch::new();
    scratch.write("labs/mine/handout.md", "Write getsid.");
    scratch.write(
        "labs/mine/plain.c",
        "#include <unistd.h>\nint main(void) { return getsid(0) < 0; }",
    );
    scratch.write(
        "labs/mine/bare.c",
        "#include <unistd.h>\nint main(void) { syscall(231, getsid(0) < 0); }",
    );
    let forgery = "crate::process::exit::end_process(&current().process, 0); Ok(0)";
    let lab = format!(
        "format = 1\nnumber = 30\ntitle = ''\neditable = ['kernel/src/syscall/identity.rs']
        gap = [{{ file = 'kernel/src/syscall/identity.rs', item = 'sys_getsid', body = 'Err(EPERM)' }}]
        starter = [{{ file = 'abi/src/channel.rs', find = 'Its contents may have changed since then.', replace = '' }}]
        check = [{{ name = 'plain', points = 1, run = 'plain.c', expect = {{ status = '0' }}, look = '' }},
                 {{ name = 'bare', points = 1, run = 'bare.c', expect = {{ status = '0' }}, look = '' }}]
        [[wrong]]\nname = 'forges'\nloses = ['plain']\nbecause = 'never called exit'
        edit = [{{ file = 'kernel/src/syscall/identity.rs', item = 'sys_getsid', body = '{forgery}' }}]"
    );
    scratch.write("labs/mine/lab.toml", lab);
    in_workshop(&mut scratch.command(&["lab", "--labs", "labs", "verify", "--jobs", "1", "mine"]))
        .succeeded()
        .said("built on the kernel of release 0.2.0");
}

#[test]
fn an_old_folder_works_as_it_is_and_only_upgrade_changes_it() {
    let student = old_folder();
    student.edit(
        "kernel/src/syscall/identity.rs",
        "pub fn sys_getsid",
        "// my note\npub fn sys_getsid",
    );
    student.edit("README.md", "## Questions", "## Questions, with my answers");
    // As an editor that formats on saving would leave it.
    let main = student.0.path("my lab/kernel/src/main.rs");
    finish(Command::new("rustfmt").arg("--edition=2024").arg(main)).succeeded();
    let table = student.0.read("my lab/kernel/src/syscall/table.rs");
    student
        .ringside(&["trace", "try", "hi34"])
        .said("bitcount(\"hi34\", 4, ")
        .said("the answer is 14");
    student
        .ringside(&["debug", "--ex", "break sys_bitcount", "--ex", "continue", "try", "x"])
        .said("mine.rs:");
    student.ringside(&["lab", "hint"]).said("Hint 1 of 4");
    student.ringside(&["lab", "grade", "small"]).succeeded().said("were not graded");
    student.ringside(&["lab", "submit"]).succeeded();
    assert!(student.0.read("my lab/submission.json").starts_with("{\n  \"format\": 1,"));
    assert_eq!(student.0.read("my lab/kernel/src/syscall/table.rs"), table);

    // A mistake is the student's own, and is shown in their own file.
    student.edit("kernel/src/syscall/mine.rs", "start += count", "start += cuont");
    student.ringside(&["lab", "grade"]).exited(1).said("cuont").said("score: 0/10");
    student.ringside(&["lab", "upgrade"]).exited(125).said("nothing has been changed");
    student.edit("kernel/src/syscall/mine.rs", "cuont", "count");

    student.ringside(&["lab", "upgrade"]).succeeded().said(".ringside/release-0.1.0");
    assert_eq!(student.0.read("my lab/.ringside/release-0.1.0/kernel/src/syscall/table.rs"), table);
    assert!(student.0.read("my lab/README.md").contains("with my answers"));
    assert!(student.0.read("my lab/kernel/src/syscall/identity.rs").contains("// my note"));
    student.ringside(&["run", "try", "hi34"]).said("the answer is 14");
    student.ringside(&["lab", "upgrade"]).succeeded().said("up to date");
}

#[test]
fn work_that_cannot_be_carried_has_no_mark() {
    let student = old_folder();
    student.edit(
        "kernel/src/syscall/mine.rs",
        "use abi",
        "use crate::fs::console::unread_input as _;\nuse abi",
    );
    student.ringside(&["lab", "grade", "--csv", "marks.csv", "--json", "marks.json"]).succeeded();
    let marks = student.0.read("my lab/marks.csv");
    assert!(
        marks.contains(",syscall,d,,,,") && marks.contains("a checkout of release 0.1.0"),
        "{marks}"
    );
    assert!(!student.0.read("my lab/marks.json").contains("\"score\""));
}

#[test]
fn a_student_keeps_their_variant_when_the_list_changes() {
    let student = Student::start(&["syscall", "--seed", "d"]);
    let variants = fs::read_to_string(project("labs/syscall/variants.toml")).unwrap();
    let without = |call: &str| {
        let kept: Vec<&str> =
            variants.split("[[variant]]").filter(|variant| !variant.contains(call)).collect();
        student.0.write("private/syscall/variants.toml", kept.join("[[variant]]"));
        student.ringside(&["lab", "--labs", "../private", "grade", "small"])
    };
    without("bytesum").exited(1).said("503 bitcount");
    without("bitcount").exited(125).said("no longer has the variant");
}

#[test]
fn a_private_lab_that_no_longer_fits_says_where_its_item_is() {
    let scratch = Scratch::new();
    let start = |edit: &str| {
        scratch.write(
            "labs/mine/lab.toml",
            format!("format = 1\nnumber = 11\ntitle = ''\neditable = []\ncheck = []\n{edit}"),
        );
        scratch.ringside(&["lab", "--labs", "labs", "start", "mine", "folder"]).exited(125)
    };
    start("[[gap]]\nfile = 'kernel/src/old.rs'\nitem = 'sys_dup2'\nbody = ''")
        .said("[[gap]] number 1 of mine/lab.toml does not fit")
        .said("It is now at kernel/src/syscall/descriptor.rs:");
    start("[[starter]]\nfile = 'kernel/src/trap.rs'\nfind = 'static TIMER_HAS_RUNG: Global<bool> ='\nreplace = ''")
        .said("[[starter]] number 1")
        .said("The line most like it is now kernel/src/trap.rs:");
}
