//! The labs, as students and instructors use them.

use std::fs;
use std::process::Command;

use crate::support::*;

/// All share one workshop, so that the kernel's libraries are built once.
fn in_workshop(command: &mut Command) -> Ran {
    finish(command.env("RINGSIDE_WORK", env!("CARGO_TARGET_TMPDIR")))
}

struct Student(Scratch);

impl Student {
    fn start(words: &[&str]) -> Student {
        let scratch = Scratch::new();
        scratch.ringside(&[&["lab", "start"], words, &["my lab"]].concat()).succeeded();
        Student(scratch)
    }

    fn ringside(&self, words: &[&str]) -> Ran {
        in_workshop(self.0.command(words).current_dir(self.0.path("my lab")))
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let (file, text) = (format!("my lab/{file}"), self.0.read(&format!("my lab/{file}")));
        assert!(text.contains(old), "{old} is not in {file}");
        self.0.write(&file, text.replacen(old, new, 1));
    }
}

macro_rules! labs {
    ($($name:ident)*) => {
        mod starter_fails_solution_passes_and_mistakes_are_caught {
            use super::*;
            $(#[test]
            fn $name() {
                let verdicts = in_workshop(&mut ringside(&["lab", "verify", stringify!($name)])).succeeded().said("the solution has full marks");
                assert!(verdicts.stdout.matches("loses just").count() >= 2);
            })*
        }

        #[test]
        fn every_lab_is_verified() {
            let list = run(&["lab", "list"]).succeeded().stdout;
            assert_eq!(list.lines().map(|line| line.split_whitespace().nth(1).unwrap()).collect::<Vec<_>>(), [$(stringify!($name)),*]);
        }
    };
}

labs!(rust wrapper syscall entry uaccess faults timer lazy vdso logger bug);

#[test]
fn start_never_overwrites_and_seeds_vary_the_task() {
    let student = Student::start(&["2", "--seed", "ada"]);
    student.0.write("my lab/kernel/src/syscall/mine.rs", "my work");
    student.0.ringside(&["lab", "start", "syscall", "my lab"]).exited(125).said("already exists");
    assert_eq!(student.0.read("my lab/kernel/src/syscall/mine.rs"), "my work");
    assert_ne!(
        student.0.read("my lab/README.md"),
        Student::start(&["2", "--seed", "bob"]).0.read("my lab/README.md")
    );
    // Folders that students already have depend on this.
    assert!(
        student.0.read("my lab/README.md").contains("long bytesum(")
            && student.0.read("my lab/README.md").contains("**508**")
    );
    student.ringside(&["lab", "hint"]).said("Hint 1 of 4");
    student.ringside(&["lab", "hint"]).said("Hint 2 of 4");
}

#[test]
fn a_lab_folder_runs_the_students_kernel() {
    let student = Student::start(&["uaccess"]);
    student
        .ringside(&["run", "attack"])
        .exited(125)
        .said("the kernel's memory at")
        .said("the kernel panicked at kernel/src/fault.rs")
        .said("cr2 0000000000000001")
        .said("sys_write (kernel/src/syscall/io.rs:");
    student
        .ringside(&["lab", "grade", "kernel"])
        .exited(1)
        .said("expected output: ok")
        .said("and should get -14")
        .said("look at check_range");
}

#[test]
fn a_hung_kernel_is_ended_and_what_was_lost_is_said() {
    let student = Student::start(&["rust"]);
    let handler = "pub fn sys_getsid(pid: Pid) -> SysResult {";
    student.edit(
        "kernel/src/syscall/identity.rs",
        handler,
        &format!("{handler} while pid == 0 {{}}"),
    );
    let program = student.0.program("getsid(0)");
    student
        .ringside(&["run", "--timeout", "2", &program])
        .exited(124)
        .said("the kernel hung")
        .said("sys_getsid");
    student
        .ringside(&["run", "--timeout", "2", "--save", ".:out", &program])
        .exited(125)
        .said("not saved: . to out");
}

#[test]
fn a_refusal_by_the_students_own_range_check_is_narrated() {
    let student = Student::start(&["uaccess"]);
    let check = "length: usize) -> Result<(), Errno> {\n        Ok(())";
    student.edit(
        "kernel/src/arch/uaccess.rs",
        check,
        &check.replace(
            "Ok(())",
            "if length == 16 && !(2..USER_END).contains(&self.0) { Err(EFAULT) } else { Ok(()) }",
        ),
    );
    student
        .ringside(&["trace", "--explain", "-Z", "attack"])
        .said("check_range refuses the 16 bytes at 0xffffffff80110000, which are not all below")
        .said("refuses the 16 bytes at 0x1, though they are all below");
}

#[test]
fn the_kernels_own_protections_really_fire() {
    let student = Student::start(&["rust"]);
    student.edit("kernel/src/main.rs", "#![deny(unsafe_code)]", "");
    let mistakes = "pub fn sys_getsid(pid: Pid) -> SysResult {
        fn deep(level: u64) -> u64 { core::hint::black_box(deep(core::hint::black_box(level + 1))) + 1 }
        let user = current().process.memory().lock().arguments.start;
        unsafe { match pid {
            1 => _ = (user as *const u8).read_volatile(),
            2 => core::mem::transmute::<usize, fn()>(0x401000)(),
            3 => (sys_getsid as *mut u8).write_volatile(0),
            _ => _ = deep(0),
        } }";
    student.edit(
        "kernel/src/syscall/identity.rs",
        "pub fn sys_getsid(pid: Pid) -> SysResult {",
        mistakes,
    );
    let program = student.0.program("*(volatile char *)0x401000, getsid(atoi(words[1]))");
    let refusals = [
        "(PROTECTION_VIOLATION)",
        "0x401000: PageFaultErrorCode(PROTECTION_VIOLATION | INSTRUCTION_FETCH)",
        "(PROTECTION_VIOLATION | CAUSED_BY_WRITE)",
        "the kernel's stack overflowed",
    ];
    for (mistake, refusal) in ["1", "2", "3", "4"].iter().zip(refusals) {
        student.ringside(&["run", &program, mistake]).exited(125).said(refusal);
    }
}

#[test]
fn a_broken_kernel_gets_a_diagnosis_and_a_score() {
    let student = Student::start(&["entry"]);
    let grade = || student.ringside(&["lab", "grade", "arrives"]).exited(1).said("score: 0/2");
    let enable = "LStar::write(VirtAddr::from_ptr(&raw const syscall_entry)); SFMask::write(RFlags::INTERRUPT_FLAG);
        unsafe { Star::write_raw(0x23, 0x10); Efer::update(|efer| efer.insert(EferFlags::SYSTEM_CALL_EXTENSIONS)); }";
    student.edit("kernel/src/arch/entry.rs", "// Program STAR", &format!("{enable} nonsense; //"));
    grade().said("it does not compile").said("kernel/src/arch/entry.rs");
    student.edit("kernel/src/arch/entry.rs", "nonsense;", "");
    grade().said("the kernel panicked").said("syscall_entry");
    student.edit("kernel/src/arch/entry.s", "ud2 ", "1: jmp 1b ");
    grade().said("it was still running, in syscall_entry");
    student.edit("kernel/src/arch/entry.s", "1: jmp 1b ", "hlt ");
    grade().said("the CPU was halted, with interrupts off");
    student.edit(
        "kernel/src/arch/entry.s",
        "hlt ",
        "mov qword ptr [rip + {tss} + 36], 8; xor esp, esp; push rax ",
    );
    grade()
        .said("a triple fault reset the machine: first #PF")
        .said("in syscall_entry")
        .said("could not deliver that, so #DF");
}

/// Two of lab 0's exercises, as saved on Windows; and an attempt to change the program that checks them.
fn hand_in(file: &std::path::Path) {
    let student = Student::start(&["rust", "--seed", "007"]);
    student.edit(
        "user/src/exercises.rs",
        "usize {\n    todo!()",
        "usize {\n    let n = to.len().min(from.len()); to[..n].copy_from_slice(&from[..n]); n",
    );
    student.0.write(
        "my lab/user/src/exercises.rs",
        "\u{feff}".to_owned()
            + &student.0.read("my lab/user/src/exercises.rs").replace('\n', "\r\n"),
    );
    student.edit(
        "user/src/bin/try.rs",
        "exercises::swap_bytes(number(2) as u64) >> 56",
        "number(2)",
    );
    student.ringside(&["lab", "submit", file.to_str().unwrap()]).succeeded();
    let mut submission: serde_json::Value =
        serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    assert_eq!(submission["files"].as_object().unwrap().len(), 1);
    submission["files"]["user/src/bin/try.rs"] =
        student.0.read("my lab/user/src/bin/try.rs").into();
    fs::write(file, submission.to_string()).unwrap();
}

#[test]
fn a_class_is_graded_to_csv_with_private_checks() {
    let scratch = Scratch::new();
    scratch.write("class/broken.json", "not a submission");
    hand_in(&scratch.path("class/=1+1, ada.json"));
    scratch.write("private/rust/checks.toml", "[[check]]\nname = 'secret'\npoints = 100\nrun = 'try copy 1 1'\nexpect = { output = 'returned 1, copied 1' }\nlook = ''\n");
    in_workshop(&mut scratch.command(&[
        "lab",
        "--labs",
        "private",
        "grade",
        "--submissions",
        "class",
        "--csv",
        "marks.csv",
    ]))
    .succeeded();
    let marks = scratch.read("marks.csv");
    assert!(
        marks.contains(
            "\n\"'=1+1, ada.json\",rust,'007,103,112,parse bad-digit transfer same-account swap,\n"
        ) && marks.contains("\nbroken.json,,,0,0,,not graded"),
        "{marks}"
    );
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_gradescope_bundle_grades() {
    let scratch = Scratch::new();
    scratch.ringside(&["lab", "autograder", "rust"]).succeeded();
    finish(
        Command::new("unzip")
            .args(["-q", "autograder.zip", "-d", "source"])
            .current_dir(scratch.path("")),
    )
    .succeeded();
    ["submission", "results"].iter().for_each(|name| fs::create_dir(scratch.path(name)).unwrap());
    let script = |name: &str| {
        in_workshop(Command::new(scratch.path(name)).env("AUTOGRADER", scratch.path("")))
            .succeeded()
    };
    let results = || -> serde_json::Value {
        serde_json::from_str(&scratch.read("results/results.json")).unwrap()
    };

    script("source/setup.sh");
    script("source/run_autograder");
    assert!(
        results()["score"] == 0 && results()["output"].as_str().unwrap().starts_with("not graded")
    );
    hand_in(&scratch.path("submission/my work.json"));
    script("source/run_autograder");
    assert!(
        results()["score"] == 3
            && results()["tests"][0]["status"] == "failed"
            && results()["tests"][3]["max_score"] == 2
    );
}
