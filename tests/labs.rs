//! The labs, as students use them.

use std::{fs::File, process::Command, time::Duration};

use crate::support::*;

/// Tests pass a few workshops on, so that little is built twice. Each has one to itself while it runs: two
/// labs that took turns would each rebuild the whole kernel every time.
pub fn in_workshop(command: &mut Command) -> Ran {
    thread_local!(static WORK: (String, File) = claim_workshop());
    WORK.with(|(folder, _)| finish(command.env("RINGSIDE_WORK", folder)))
}

fn claim_workshop() -> (String, File) {
    loop {
        for number in 0..4 {
            let folder = format!("{}/work-{number}", env!("CARGO_TARGET_TMPDIR"));
            let lock = File::create(format!("{folder}.lock")).unwrap();
            if lock.try_lock().is_ok() {
                return (folder, lock);
            }
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// A class's builds start afresh for each student, so these can share.
pub fn in_grading_workshop(command: &mut Command) -> Ran {
    finish(command.env("RINGSIDE_WORK", env!("CARGO_TARGET_TMPDIR")))
}

pub fn verify(name: &str) -> String {
    let verdicts = in_workshop(&mut ringside(&["lab", "verify", "--jobs", "1", name])).succeeded();
    for warning in ["holds most of the answer", "should have `assertions"] {
        assert!(!verdicts.stdout.contains(warning), "{verdicts:?}");
    }
    verdicts.said("the solution has full marks").stdout
}

pub struct Student(pub Scratch);

impl Student {
    pub fn start(words: &[&str]) -> Student {
        let scratch = Scratch::new();
        scratch.ringside(&[&["lab", "start"], words, &["my lab"]].concat()).succeeded();
        Student(scratch)
    }

    pub fn ringside(&self, words: &[&str]) -> Ran {
        in_workshop(self.0.command(words).current_dir(self.0.path("my lab")))
    }

    pub fn edit(&self, file: &str, old: &str, new: &str) {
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
                assert!(verify(&stringify!($name).replace('_', "-")).matches("loses just").count() >= 2);
            })*
        }

        #[test]
        fn every_lab_is_verified() {
            let list = run(&["lab", "list"]).succeeded().stdout;
            let listed: Vec<&str> = list.lines().map(|line| line.split_whitespace().nth(1).unwrap()).collect();
            let labs = [$(stringify!($name).replace('_', "-")),*];
            assert_eq!(listed[..labs.len()], labs);
            assert_eq!(&listed[labs.len()..], [crate::projects::NAMES, &["ring3", "playground"]].concat());
        }
    };
}

labs!(rust wrapper syscall entry uaccess faults timer lazy vdso logger bug entry_arm64);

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
        .said("the kernel panicked at arch/src/x86_64/exception.rs")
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
        "arch/src/uaccess.rs",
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
    student.edit("kernel/src/main.rs", "#![forbid(unsafe_code)]", "");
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
    let grade = || student.ringside(&["lab", "grade", "arrives"]).exited(1).said("score: 0/1");
    let enable = "LStar::write(VirtAddr::from_ptr(&raw const syscall_entry)); SFMask::write(RFlags::INTERRUPT_FLAG);
        unsafe { Star::write_raw(0x23, 0x10); Efer::update(|efer| efer.insert(EferFlags::SYSTEM_CALL_EXTENSIONS)); }";
    student.edit("arch/src/x86_64/entry.rs", "// Program STAR", &format!("{enable} nonsense; //"));
    grade().said("it does not compile").said("arch/src/x86_64/entry.rs");
    student.edit("arch/src/x86_64/entry.rs", "nonsense;", "");
    grade().said("the kernel panicked").said("syscall_entry");
    student.edit("arch/src/x86_64/entry.s", "ud2 ", "1: jmp 1b ");
    grade().said("it was still running, in syscall_entry");
    student.edit("arch/src/x86_64/entry.s", "1: jmp 1b ", "hlt ");
    grade().said("the CPU was halted, with interrupts off");
    student.edit(
        "arch/src/x86_64/entry.s",
        "hlt ",
        "mov qword ptr [rip + {tss} + 36], 8; xor esp, esp; push rax ",
    );
    grade()
        .said("a triple fault")
        .said("1. #PF (page fault) in ring 0")
        .said("in syscall_entry")
        .said("#DF (double fault), because the CPU could not deliver #PF")
        .said("IST1 in the TSS is 0x8");
}

#[test]
fn a_lab_that_is_marked_by_a_person_still_has_its_hints() {
    let scratch = Scratch::new();
    scratch.write("private/mine/handout.md", "# Mine");
    scratch.write(
        "private/mine/lab.toml",
        "format = 2\nnumber = 22\ntitle = ''\neditable = []\ncheck = []\nhints = ['Read it.']",
    );
    // The built-in lab ring3 has that number too.
    scratch.ringside(&["lab", "--labs", "private", "start", "22", "my lab"]).succeeded();
    Student(scratch).ringside(&["lab", "hint"]).succeeded().said("Read it.");
}

#[test]
fn the_playground_runs_any_change_and_explains_a_triple_fault() {
    let student = Student::start(&["playground"]);
    student.ringside(&["run", "rings"]).succeeded().said("I run in ring 3");
    for action in ["grade", "hint", "submit"] {
        student.ringside(&["lab", action]).exited(125).said("has no");
    }
    student.edit("arch/src/x86_64/gdt.rs", "load_tss(SegmentSelector(TASK_STATE));", "");
    student
        .ringside(&["run", "rings"])
        .exited(125)
        .said("the task register was never loaded with `ltr`");
    student.ringside(&["run", "--finished-kernel", "rings"]).succeeded();

    // That run is explained from the source that ran, and not from the student's.
    let trap = std::fs::read_to_string(project("kernel/src/trap.rs")).unwrap();
    let line = trap.lines().position(|line| line.starts_with("fn dispatch(")).unwrap() + 1;
    student.edit("kernel/src/trap.rs", "//!", "//!\n//!\n//!");
    student
        .ringside(&["trace", "--finished-kernel", "--explain", "-e", "trace=write", "write"])
        .said(&format!("[kernel/src/trap.rs:{line}]"));
}

#[test]
fn a_wrong_stub_is_explained_from_the_run() {
    let student = Student::start(&["entry"]);
    let (init, stub) = ("arch/src/x86_64/entry.rs", "arch/src/x86_64/entry.s");
    let right = std::fs::read_to_string(project(stub)).unwrap();
    let restore = || {
        student.0.write(&format!("my lab/{stub}"), &right);
        student.0.write(&format!("my lab/{init}"), std::fs::read(project(init)).unwrap());
    };
    for (file, old, new, cause) in [
        (stub, "    sysretq ", "    sysret ", "in 32-bit mode, with CS 0x23"),
        (stub, "[rsp + 40]", "[rsp + 32]", "which belongs in `rflags`, and should be 0x7ff"),
        (
            stub,
            "    push rax   ",
            "    ",
            "pushed 21 words, and a TrapFrame has 22: the frame's `error_code`",
        ),
        (stub, "mov rsp, [rip + {tss}", "lea rsp, [rip + {tss}", "is not itself the stack"),
        (init, "USER_DATA - 8", "USER_DATA", "came back with CS 0x3b and SS 0x33"),
    ] {
        restore();
        student.edit(file, old, new);
        // Pushes over other memory, or wrong selectors, may do no harm for a while.
        let check = if new.starts_with("lea") || file == init { "round-trip" } else { "bad-stack" };
        let ran = student.ringside(&["lab", "grade", check]).exited(1).said(cause);
        assert!(!ran.stdout.contains('\u{fffd}') && !ran.stdout.contains("r12 "), "{ran:?}");
    }
}

#[test]
fn a_wrong_vector_entry_is_explained_from_the_run() {
    let (student, stub) = (Student::start(&["entry-arm64"]), "arch/src/arm64/entry.s");
    student.ringside(&["lab", "grade", "starts"]).exited(1).said("went down in return_to_program");
    let restore =
        || student.0.write(&format!("my lab/{stub}"), std::fs::read(project(stub)).unwrap());
    for (old, new, cause) in [
        ("    msr sp_el0, x2\n", "", "the frame's `sp` held 0x0, and should hold 0xffff"),
        ("    msr spsr_el1, x4\n", "", "stayed at EL1"),
        ("    add sp, sp, #{FRAME_SIZE}   ", "    ", "must be back at the top of the stack"),
        (
            "enter_from_program:",
            "enter_from_program: mov x17, x16",
            "`x17` held 0x1010, which belongs in `x16`",
        ),
        ("enter_from_program:", "enter_from_program: mov x30, xzr", "went astray before its `svc`"),
    ] {
        restore();
        student.edit(stub, old, new);
        student.ringside(&["lab", "grade", "round-trip"]).exited(1).said(cause);
    }
    restore();
    student.ringside(&["run", "rings"]).succeeded().said("so I run at EL0");
    student
        .ringside(&["run", "--arch", "x86-64", "rings"])
        .exited(125)
        .said("this lab's kernel is for ARM64");
}

#[test]
fn advice_is_chosen_from_what_was_seen() {
    let student = Student::start(&["syscall"]);
    let grade = || student.ringside(&["lab", "grade", "small"]).exited(1);
    grade().said("look at the row in table.rs");
    let row = "call!(__NR_bytesum, mine::sys_bytesum, [BytesIn, Size, Pointer]),\n]);\nconst __NR_bytesum: u32 = 500;";
    student.edit("kernel/src/table.rs", "\n]);", row);
    let function =
        "pub fn sys_bytesum(buffer: UserPtr, length: usize, answer: UserPtr) -> SysResult {
        let mut bytes = [0; 256];
        copy_from_user(&mut bytes[..length], buffer);
        answer.write(&bytes.iter().map(|byte| *byte as u32).sum::<u32>()).map(|()| 0)\n}\nuse abi";
    student.edit("kernel/src/syscall/mine.rs", "use abi", function);
    grade().said("look at the type of your total");
    student.edit("kernel/src/syscall/mine.rs", "256", "16");
    grade().said(
        "look at kernel/src/syscall/mine.rs:5, which is `copy_from_user(&mut bytes[..length]",
    );
}

#[test]
fn a_check_fails_if_its_program_dies() {
    let student = Student::start(&["rust"]);
    let late = r#"{ user::println!("the top byte is {value}"); unsafe { asm!("hlt") }; 0 }"#;
    student.edit(
        "user/src/exercises.rs",
        "u64) -> u64 {\n    todo!()",
        &format!("u64) -> u64 {{ {late}"),
    );
    student
        .ringside(&["lab", "grade", "swap"])
        .exited(1)
        .said("expected the program to live")
        .said("SIGSEGV");
}

/// The other labs take too long for every run: `ringside lab verify --mutate NAME` does them.
#[test]
fn only_the_mutant_whose_check_is_gone_survives() {
    let scratch = Scratch::new();
    let lab = std::fs::read_to_string(project("labs/logger/lab.toml")).unwrap();
    let power_cut =
        regex_lite::Regex::new(r#"(?s)\[\[check]]\nname = "power-cut".*?\[\[wrong]]"#).unwrap();
    scratch.write("logger/lab.toml", power_cut.replace(&lab, "[[wrong]]").as_bytes());
    in_workshop(
        &mut scratch.command(&["lab", "--labs", ".", "verify", "--jobs=1", "--mutate", "logger"]),
    )
    .exited(125)
    .said("survived: without fsync(self.fd);")
    .said("harmless: let fd")
    .said("logger: 1 mutants got full marks");
}
