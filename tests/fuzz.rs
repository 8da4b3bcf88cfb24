//! Nothing that a program does may bring the kernel down.

use crate::support::*;

fn fuzz(mode: &str, seed: &str, count: &str, options: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("disk", [0; 65536]);
    let words = [
        &["run", "--icount", "--uid", "0", "--memory", "64", "--disk", "disk"],
        options,
        &["fuzz", mode, seed, count],
    ]
    .concat();
    let ran = scratch.ringside(&words);
    assert!(
        ran.status == 0 && ran.stdout.contains("the kernel survived"),
        "to replay: ringside {}\n{}{}",
        words.join(" "),
        ran.stdout,
        ran.stderr
    );
}

#[test]
fn random_calls() {
    fuzz("calls", "3", "200000", &[]);
    fuzz("calls", "2", "50000", &["--pti"]);
}

#[test]
fn threads_that_all_make_one_large_call() {
    fuzz("crowd", "1", "25", &[]);
}

#[test]
fn one_call_again_and_again() {
    fuzz("hoard", "1", "25", &[]);
}

#[test]
fn tracers_that_trace_each_other() {
    fuzz("tracers", "1", "100000", &[]);
}

#[test]
fn each_way_on_arm64() {
    for (mode, seed, count) in [
        ("calls", "1", "100000"),
        ("calls", "2", "100000"),
        ("calls", "3", "100000"),
        ("code", "1", "10000"),
        ("tracers", "1", "50000"),
        ("crowd", "1", "8"),
        ("hoard", "1", "8"),
    ] {
        fuzz(mode, seed, count, &["--arch", "arm64"]);
    }
}

#[test]
fn random_code() {
    fuzz("code", "1", "10000", &[]);
    fuzz("code", "2", "2000", &["--pti"]);
}

#[test]
fn every_bad_pointer_is_answered_as_linux_answers_it() {
    let answers = project("tests/sweep.linux");
    let scratch = Scratch::new();
    let table = scratch.program(r#"static char text[65536]; write(1, text, read(open("/proc/syscalls", 0), text, sizeof text))"#);
    let table = scratch.write("table", run(&["run", &table]).succeeded().stdout);
    let ours = scratch
        .ringside(&["run", "--save", "/usr/local/bin/fuzz:fuzz", "fuzz", "sweep"])
        .succeeded()
        .stdout;
    // Since 6.11, Linux checks a null path later, so its answer there depends on its version.
    let steady = |text: &str| -> String {
        text.lines().map(|line| if line.starts_with("newfstatat 2") || line.starts_with("statx 2") { line.replace(" null", "") } else { line.into() } + "\n").collect()
    };
    if ON_X86_LINUX {
        assert_file_is(
            &answers,
            &steady(&scratch.on_host(&["./fuzz", "sweep", &table]).succeeded().stdout),
        );
    }
    assert_same_lines(&steady(&ours), &std::fs::read_to_string(answers).unwrap(), "the sweep");
}

#[test]
fn a_damaged_executable_fails_one_execve_or_one_process() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"if (count > 1) return 0;
        static unsigned char good[1 << 20]; long size = read(open(words[0], 0), good, sizeof good), ran = 0, refused = 0; int status;
        long values[] = {0, 1, -1, 4096, 1L << 47, 1L << 63, 0x7fffffffe000, -4096};
        for (int round = 0; round < 1500; round++) {
            int fd = open("bad", O_WRONLY | O_CREAT | O_TRUNC, 0755); write(fd, good, size);
            for (int i = 0; i < 2; i++) pwrite(fd, &values[rand() % 8], rand() % 2 ? 8 : 1, 16 + rand() % 50 * 8);
            close(fd);
            if (!fork()) alarm(1), execl("bad", "bad", "quiet", (char *)0), _exit(99);
            wait(&status), ran += !status, refused += status == 99 << 8;
        }
        TRY(ran > 100 && refused > 100)"#);
    run(&["run", "--memory", "64", &program]).succeeded().said("refused > 100: 1");
}

#[test]
fn a_new_program_inherits_no_register() {
    let scratch = Scratch::new();
    let source = scratch.write("bare.c", r#"__asm__(".global _start; _start: cmpq $1,(%rsp); jne 1f;"
        "pcmpeqb %xmm7,%xmm7; mov $-1,%rbx; mov $-1,%r12; mov 8(%rsp),%rdi; push $0; push %rdi; push %rdi; mov %rsp,%rsi; xor %edx,%edx; mov $59,%eax; syscall;"
        "1: .irp r,rax,rbx,rcx,rdx,rsi,rbp,r8,r9,r10,r11,r12,r13,r14,r15; or %\\r,%rdi; .endr;"
        "movq %xmm7,%rax; or %rax,%rdi; test %rdi,%rdi; setnz %dil; add $40,%dil; mov $60,%eax; syscall");"#);
    run(&["run", &scratch.compile(compilers()[0], source.as_ref(), &["-static", "-nostdlib"])])
        .exited(40);
}
