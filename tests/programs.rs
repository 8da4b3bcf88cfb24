//! Programs that people already have, unmodified.

use crate::support::*;

fn sample(path: &str) -> String {
    project(path).to_str().unwrap().into()
}

#[test]
fn a_c_file_is_compiled_and_run() {
    assert_eq!(
        run(&["run", &sample("examples/hello.c")])
            .succeeded()
            .printed("hello from user mode\n")
            .stderr,
        ""
    );
}

#[test]
fn source_works_as_people_save_it() {
    let scratch = Scratch::new();
    scratch.write("-my file.v2.c", "\u{feff}#include <math.h>\r\n#include <stdio.h>\r\nint main(int n, char **w) {\r\n printf(\"%g %s\\n\", sqrt(n + 7), w[1]);\r\n}\r\n");
    scratch.ringside(&["run", "--", "-my file.v2.c", "--help"]).succeeded().printed("3 --help\n");
    scratch.write("my file.v2.rs", "\u{feff}fn main() {\r\n println!(\"rust\");\r\n}\r\n");
    scratch.ringside(&["run", "my file.v2.rs"]).succeeded().printed("rust\n");
}

#[test]
fn rust_std_with_threads() {
    run(&["run", &sample("tests/programs/threads.rs")]).succeeded().printed("100000 9\n");
}

#[test]
fn a_program_starts_as_an_ordinary_user_in_an_empty_folder() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"char entries[99]; TRY(getuid()); TRY(getppid()); TRY(syscall(SYS_getdents64, open(".", 0), entries, 99));
        TRY(access(".", W_OK)); TRY(access(words[0], X_OK)); TRY(access("/etc/hostname", F_OK)); printf("%s %d\n", getenv("K"), !getenv("CARGO"))"#);
    let ran = run(&["run", "--env", "K=a=b", &program]).succeeded();
    let values: Vec<&str> =
        ran.stdout.lines().map(|line| line.rsplit(": ").next().unwrap()).collect();
    assert_eq!(values, ["1000", "1", "48", "0", "0", "errno 2", "a=b 1"]);
    run(&["run", "--uid", "0", &program]).said("getuid(): 0");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod from_the_host {
    use super::*;

    #[test]
    fn every_kind_of_executable() {
        let scratch = Scratch::new();
        for (compiler, flag) in
            [("gcc", "-static-pie"), ("gcc", "-pie"), ("gcc", "-no-pie"), ("musl-gcc", "-pie")]
        {
            let program = scratch.compile(compiler, sample("examples/hello.c").as_ref(), &[flag]);
            run(&["run", &program]).succeeded().printed("hello from user mode\n");
        }
        let threads = scratch.compile("gcc", &project("tests/cases/threads.c"), &[]);
        run(&["run", &threads]).succeeded().said("the last thread");
    }

    #[test]
    fn cc_chooses_the_compiler() {
        let scratch = Scratch::new();
        scratch.write(
            "which.c",
            "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", __GLIBC__ + ANSWER); }",
        );
        finish(scratch.command(&["run", "which.c"]).env("CC", "gcc -DANSWER=40"))
            .succeeded()
            .printed("42\n");
    }

    #[test]
    fn busybox() {
        let script = r#"mkdir -p a/b && printf 'pear\napple\nfig\n' > a/b/list && find . | sort && sort a/b/list | tr a-z A-Z | head -2
            dd if=/dev/zero of=zeros bs=1 count=3000 2>&1 | grep records; wc -c < zeros; time -p true 2>&1 | cut -d' ' -f1
            yes | head -1; (sleep 5; echo no) & kill $!; wait; ls missing 2>/dev/null; echo $?"#;
        let linux = Scratch::new()
            .on_host(&["busybox", "sh", "-c", script])
            .succeeded()
            .said("3000+0 records out");
        run(&["shell", "-c", script]).succeeded().printed(&linux.stdout);
    }

    #[test]
    fn dd_and_ls() {
        let scratch = Scratch::new();
        for name in ["tree/one", "tree/.hidden", "tree/deep/two words"] {
            scratch.write(name, "0123456789");
        }
        let commands: [&[&str]; 3] = [
            &["/bin/ls", "-RaF", "tree"],
            &["/bin/ls", "nothing"],
            &["/bin/dd", "if=tree/one", "bs=3", "skip=1", "status=noxfer"],
        ];
        for words in commands {
            let (linux, ours) = (
                scratch.on_host(words),
                scratch.ringside(&[&["run", "--file", "tree"], words].concat()),
            );
            assert_eq!(
                (ours.status, ours.stdout, ours.stderr),
                (linux.status, linux.stdout, linux.stderr)
            );
        }
    }

    #[test]
    fn python() {
        let wanted = "-1 38\n-1 14\nbytes 1000000\nchunks 1000000\n";
        let scratch = Scratch::new();
        finish(
            std::process::Command::new("python3")
                .arg(sample("examples/boundary.py"))
                .current_dir(scratch.path("")),
        )
        .printed(wanted);
        run(&["run", &sample("examples/boundary.py")]).succeeded().printed(wanted);
        scratch.write(
            "saved on windows.py",
            "\u{feff}import json, sys, zlib\r\nprint(json.dumps(sys.argv[1:]))\r\n",
        );
        scratch.ringside(&["run", "saved on windows.py", "a"]).succeeded().printed("[\"a\"]\n");
    }

    #[test]
    fn a_script_brings_its_interpreter() {
        let script = Scratch::new();
        run(&[
            "run",
            &script.write_executable("script", "#!/bin/sh -e\necho $1\nfalse\necho no\n"),
            "yes",
        ])
        .exited(1)
        .printed("yes\n");
    }

    #[test]
    fn both_c_libraries_use_the_vdso() {
        let scratch = Scratch::new();
        let source = scratch.write("clock.c", "#include \"case.h\"\nint main(void) { struct timespec a; struct timeval b;
            return clock_gettime(CLOCK_MONOTONIC, &a) || gettimeofday(&b, 0) || labs(time(0) - b.tv_sec) > 5; }");
        for (compiler, flag) in [("musl-gcc", "-static"), ("gcc", "-static"), ("gcc", "-pie")] {
            let program = scratch.compile(compiler, source.as_ref(), &[flag]);
            assert_eq!(
                run(&["trace", "-e", "trace=%clock", &program]).succeeded().stderr,
                "+++ exited with 0 +++\n"
            );
        }
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod strace_in_the_guest {
    use super::*;

    fn shell(script: &str) -> Ran {
        run(&["shell", "--file", "/usr/bin/strace", "-c", script]).succeeded()
    }

    #[test]
    fn it_prints_what_we_print() {
        let theirs = shell("strace read-file 2>&1 >/dev/null | tail -n +2").stdout;
        let ours = run(&["trace", "-e", "trace=%syscall", "read-file"]).stderr;
        assert_same_lines(&theirs, ours.split_once('\n').unwrap().1, "the trace");
    }

    #[test]
    fn it_follows_children_and_counts() {
        shell("strace -f privileged")
            .said("--- SIGILL {si_signo=SIGILL, si_code=ILL_ILLOPN")
            .said("+++ killed by SIGFPE +++")
            .said("divide by zero: killed by SIGFPE");
        shell("strace -c buffering 100").said("100 pwrite64").said("200 flock");
    }

    #[test]
    fn it_attaches_and_lets_go() {
        let script = "while :; do echo x >> log; done & busy=$!; strace -c -p $busy 2> table & until grep -q attached table; do sleep 0.1; done
            size=$(wc -c < log); until [ $(wc -c < log) -gt $((size + 20)) ]; do sleep 0.1; done; kill -INT $!; wait $!; cat table; kill $busy; wait $busy; echo ended by $?";
        shell(script).said("detached").said(" write").said("ended by 143");
    }
}
