//! A hang and a crash are explained.

use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use crate::support::*;

/// The statements start at line 6, and may use these. Ctrl-C comes as soon as the run is said to be stuck.
fn stuck(compiler: &str, body: &str) -> Ran {
    let scratch = Scratch::new();
    let source = scratch.write("x.c", format!(
        "#include \"case.h\"\n#include <pthread.h>\n#include <sys/file.h>\n#include <sys/socket.h>\n\
         int ends[2]; char byte; pthread_t t; pthread_mutex_t a, b; pthread_cond_t c; void *other(void *_) {{ pthread_mutex_lock(&b), pthread_mutex_lock(&a); }}\nint main() {{ {body}; }}\n"
    ));
    let program = scratch.compile(compiler, source.as_ref(), &["-static", "-g", "-O0"]);
    let mut child = scratch
        .command(&["trace", "-e", "trace=none", &program])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut errors, mut text) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    while !text.contains("every thread is blocked") {
        assert!(errors.read_line(&mut text).unwrap() > 0, "{text}");
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    errors.read_to_string(&mut text).unwrap();
    assert!(!text.contains("when the run was ended"), "it is told once:\n{text}");
    Ran {
        status: child.wait().unwrap().code().unwrap(),
        stdout: text.replace("***", ""),
        stderr: String::new(),
    }
}

#[test]
fn each_wait_says_who_could_end_it() {
    for (body, words) in [
        (
            "pipe(ends); if (!fork()) read(ends[0], &byte, 1); close(ends[1]); wait(0)",
            "process 3 reads a pipe whose only writer is its own descriptor 4 in read, called from main (x.c:6)",
        ),
        (
            "pipe(ends); if (!fork()) pause(); close(ends[0]); for (;;) write(ends[1], pages(1, 1), PAGE)",
            "process 2 writes to a full pipe whose only reader is descriptor 3 of process 3",
        ),
        (
            "socketpair(AF_UNIX, SOCK_STREAM, 0, ends); poll(&(struct pollfd){3, POLLIN}, 1, -1)",
            "waits on descriptor 3 (a socket whose other end is its own descriptor 4)",
        ),
        (
            "flock(creat(\"f\", 0600), LOCK_EX); flock(open(\"f\", 0), LOCK_EX)",
            "a lock on \"/home/ringside/f\", which is held through its own descriptor 3",
        ),
        ("mkfifo(\"p\", 0600); open(\"p\", 0)", "opens \"p\", and waits for that pipe's other end"),
        (
            "if (!fork()) raise(SIGSTOP); wait(0)",
            "process 2 waits for its child, process 3, to end",
        ),
        (
            "pthread_mutex_lock(&a); pthread_cond_wait(&c, &a)",
            "waits on a condition variable in pthread_cond_wait, called from main",
        ),
        (
            "pthread_mutex_lock(&a); pthread_create(&t, 0, other, 0); pthread_join(t, 0)",
            "thread 2 waits for thread 3 to end",
        ),
    ] {
        stuck(compilers()[0], body).exited(130).said(words);
    }
}

#[test]
fn nothing_innocent_is_blamed() {
    let lock = |byte: u32| format!("fcntl(3, F_SETLKW, &(struct flock){{F_WRLCK, 0, {byte}, 1}})");
    let (file, ready) = ("creat(\"f\", 0600)", "kill(getpid(), SIGSTOP)");
    let child = |work: &str| format!("if (!fork()) {work}, {ready}; waitpid(-1, 0, WUNTRACED)");
    let listen = "listen(socket(AF_INET, SOCK_STREAM, 0), 1)";
    for (body, words, innocent) in [
        (
            format!("{file}; {}; {}; {}", child(&lock(0)), child(&lock(100)), lock(100)),
            "a lock on byte 100 of \"/home/ringside/f\", which is held by process 4 in",
            "by process 3",
        ),
        (
            format!("{file}; {}; {}; {}", child("flock(open(\"f\", 0), LOCK_EX)"), child(&lock(0)), lock(0)),
            "which is held by process 4 in",
            "descriptor 4 of process 3",
        ),
        (
            "flock(open(\"f\", O_RDWR | O_CREAT, 0600), LOCK_EX), mmap(0, 1, 1, MAP_SHARED, 3, 0), close(3), flock(open(\"f\", 0), LOCK_EX)".into(),
            "held through a file that has no descriptor, but is still mapped",
            "its own descriptor",
        ),
        (
            format!("{}; {}; waitpid(-3, 0, WCONTINUED)", child("setpgid(0, 0)"), child("0")),
            "process 2 waits for its child, process 3, to end or continue",
            "one of its children",
        ),
        (
            "pipe(ends); void *reader(void *_) { read(3, &byte, 1); } pthread_create(&t, 0, reader, 0), nap(100), close(3), creat(\"notes\", 0600), pause()".into(),
            "thread 3 reads a pipe whose only writer is its own descriptor 4. Its descriptor has been closed",
            "notes",
        ),
        (
            "pipe(ends); void *reader(void *_) { poll(&(struct pollfd){3, POLLIN}, 1, -1); } pthread_create(&t, 0, reader, 0), nap(100), dup2(creat(\"notes\", 0600), 3), pause()".into(),
            "waits on a descriptor that has since been closed (a pipe",
            "notes",
        ),
        (
            "bind(socket(AF_UNIX, SOCK_STREAM, 0), \"\\1\\0s\", 3), listen(3, 1), accept(3, 0, 0)".into(),
            "waits for a connection to a listening Unix socket",
            "--publish",
        ),
        (
            "pipe(ends), poll((struct pollfd[]){{3, POLLOUT}, {4, POLLIN}, {3, POLLPRI}}, 3, -1)".into(),
            "descriptor 3 (for writing, but it is a pipe's read end), descriptor 4 (for reading, but it is a pipe's write end) and descriptor 3 (for neither",
            "whose only",
        ),
        (
            r#"for (int i = 0; i < 3; i++) socket(AF_UNIX, SOCK_DGRAM, 0); bind(4, "\1\0a", 3), bind(5, "\1\0b", 3), connect(3, "\1\0a", 3);
            for (;;) sendto(3, ends, 8, 0, "\1\0b", 3)"#.into(),
            "a full socket whose other end is its own descriptor 5",
            "descriptor 4",
        ),
        (
            "void *forker(void *_) { fork(), pause(); } pthread_create(&t, 0, forker, 0), nap(100), fork() || pause(), waitpid(-1, 0, __WNOTHREAD)".into(),
            "waits for its child, process 5, to end",
            "one of its children",
        ),
        (format!("{listen}, accept(3, 0, 0)"), "which the host can reach only with --publish 32768", "is published"),
        (
            format!("{listen}, pipe(ends), syscall(SYS_epoll_create1, 0); void *waiter(void *_) {{ syscall(SYS_epoll_pwait, 6, pages(1, 3), 1, -1, 0); }}
            pthread_create(&t, 0, waiter, 0), nap(100); for (int fd = 3; fd < 5; fd++) syscall(SYS_epoll_ctl, 6, 1, fd, (int[4]){{POLLIN}}); pause()"),
            "waits on descriptor 3 (TCP port 32768, which the host can reach only with --publish 32768) and descriptor 4 (a pipe whose only writer is its own descriptor 5)",
            "descriptor 6",
        ),
        (
            format!("pipe(ends), dup(4), {listen}, syscall(SYS_epoll_create1, 0); int wanted[] = {{POLLOUT | 1 << 31, POLLOUT | 1 << 30, POLLOUT}};
            for (int i = 0; i < 3; i++) syscall(SYS_epoll_ctl, 7, 1, 4 + i, (int[4]){{wanted[i]}}); for (;;) syscall(SYS_epoll_pwait, 7, pages(1, 3), 9, -1, 0)"),
            "with EPOLLET, which reports only a change), descriptor 4 (disabled, since EPOLLONESHOT has fired) and descriptor 6 (for writing, but it is a listening socket)",
            "full",
        ),
        (
            "if (!fork()) pause(); if (!fork()) syscall(SYS_ptrace, 0x4206, 3, 0, 0), kill(3, SIGKILL), pause(); waitpid(3, 0, 0)".into(),
            "process 2 waits for its child, process 3, which has ended. Its tracer must wait for it first",
            "to end",
        ),
        (
            "if (!fork()) syscall(SYS_ptrace, 0), raise(SIGUSR1); pause()".into(),
            "process 3 is stopped until its tracer, process 2, lets it go on",
            "waits in",
        ),
    ] {
        let ran = stuck(compilers()[0], &body).said(words);
        let report = ran.stdout.split_whitespace().collect::<Vec<&str>>().join(" ");
        assert!(!report.contains(innocent), "{report}");
    }
}

#[test]
fn a_published_port_needs_no_advice_and_a_timeout_is_no_device() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"struct { short family, port; char rest[12]; } at = {2, 0x901f}; int server = syscall(SYS_socket, 2, 1, 0);
        syscall(SYS_bind, server, &at, 16), syscall(SYS_listen, server, 2), syscall(SYS_accept, server, 0, 0)"#);
    let published = format!("{}:8080", free_port());
    let ran = scratch.ringside(&[
        "trace",
        "--explain",
        "-e",
        "trace=accept",
        "--timeout",
        "3",
        "--publish",
        &published,
        &program,
    ]);
    let ran = ran
        .said("TCP port 8080, which is published")
        .said("the end of the run (as by --timeout) wakes it");
    assert!(
        !ran.stderr.contains("--publish") && !ran.stderr.contains("the device"),
        "{}",
        ran.stderr
    );
}

#[test]
fn sigbus_is_given_its_one_true_cause() {
    let scratch = Scratch::with_disk(2);
    let program = scratch.program(r#"int fd = open(words[1], O_RDWR | O_CREAT | O_TRUNC, 0644); ftruncate(fd, atol(words[2]) << 20);
        for (char *map = mmap(0, 99 << 20, 3, MAP_SHARED, fd, 0);; map += PAGE) *map = 1"#);
    for (path, mib, cause) in [
        ("/mnt/f", "99", "the disk is full"),
        ("/mnt/f", "0", "the file ends before that page"),
        ("/tmp/f", "99", "files in memory have no space left"),
    ] {
        for form in ["--explain", "-c"] {
            let words = [
                "trace",
                form,
                "-e",
                "trace=none",
                "--memory",
                "32",
                "--mount",
                "disk",
                &program,
                path,
                mib,
            ];
            let ran = scratch.ringside(&words).exited(135);
            Ran { stdout: ran.stderr.replace("***", ""), ..ran }.said(cause);
        }
    }
}

#[test]
fn two_mutexes_in_opposite_orders_are_a_deadlock() {
    let body = "pthread_mutex_lock(&a); pthread_create(&t, 0, other, 0); while (!pthread_mutex_trylock(&b)) pthread_mutex_unlock(&b), sched_yield(); pthread_mutex_lock(&b)";
    for compiler in ["gcc", "aarch64-linux-gnu-gcc"].into_iter().filter(|_| ON_X86_LINUX) {
        stuck(compiler, body)
            .said("thread 3 waits for the mutex `a`, which thread 2 holds in pthread_mutex_lock, called from other (x.c:5)")
            .said("threads 2 and 3 each wait for a mutex that the other holds");
    }
    stuck(compilers()[0], body)
        .said("thread 2 waits for the mutex `b`. musl does not record who holds it");
}

#[test]
fn what_only_looks_like_a_deadlock_is_not_called_one() {
    let stopped = stuck(compilers()[0], "raise(SIGSTOP)").said("is stopped by a signal");
    assert!(!stopped.stdout.contains("the call is"), "{}", stopped.stdout);
    let left = stuck(
        compilers()[0],
        "pthread_mutex_lock(&b); pthread_create(&t, 0, other, 0); pthread_exit(0)",
    );
    assert!(!left.said("+++ killed by SIGINT").stdout.contains("exited with"));
    if !ON_X86_LINUX {
        return;
    }
    stuck("gcc", "pthread_mutex_lock(&b); fork() ? wait(0) : pthread_mutex_lock(&b)")
        .said("the mutex `b`, which fork copied while thread 2 held it");

    let scratch = Scratch::new();
    let source = scratch.write("x.c", "#include <pthread.h>\npthread_t t; pthread_mutex_t m[2]; struct timespec far = {1L << 32};\n\
        void *other(void *_) { pthread_mutex_lock(m + 1); pthread_mutex_timedlock(m, &far); }\n\
        int main() { pthread_mutex_lock(m); pthread_create(&t, 0, other, 0);\n\
        while (!pthread_mutex_trylock(m + 1)) pthread_mutex_unlock(m + 1), sched_yield(); pthread_mutex_lock(m + 1); }\n");
    let program = scratch.compile("gcc", source.as_ref(), &["-static", "-g", "-O0"]);
    let timed =
        scratch.ringside(&["trace", "-e", "trace=none", "--timeout", "4", &program]).exited(124);
    assert!(!timed.stderr.contains("deadlock"), "{}", timed.stderr);
    Ran { stdout: timed.stderr.replace("***", ""), ..timed }
        .said("the mutex at byte 40 of `m`, which thread 3 holds")
        .said("with a time limit in pthread_mutex_timedlock, called from other");
}

#[test]
fn every_form_of_trace_says_why_the_program_died() {
    let crash = project("examples/crash.c");
    for form in [&[][..], &["-c"], &["--explain", "-e", "trace=write"]] {
        run(&[&["trace"], form, &[crash.to_str().unwrap()]].concat())
            .exited(139)
            .said("*** killed by SIGSEGV, from a page fault")
            .said("line 4: ");
    }
}

#[test]
fn a_timeout_says_where_it_spins_and_run_keeps_a_pipe_to_itself() {
    let scratch = Scratch::new();
    scratch.write(
        "x.c",
        "#include <unistd.h>\nint main(void) {\n  if (!fork()) sleep(999);\n  for (;;) {}\n}\n",
    );
    let traced = scratch.ringside(&["trace", "--timeout", "3", "x.c"]).exited(124);
    Ran { stdout: traced.stderr.replace("***", ""), ..traced }
        .said("process 2 is not blocked: it spins, or is still at work in main (x.c:4)")
        .said("process 3 sleeps until its time is up in sleep, called from main (x.c:3)");
    assert_eq!(
        scratch
            .ringside(&["run", "--timeout", "1", project("examples/hang.c").to_str().unwrap()])
            .exited(124)
            .stderr,
        ""
    );
}

#[test]
fn a_wait_that_something_can_end_is_no_hang() {
    let scratch = Scratch::with_disk(8);
    let program = scratch.program(r#"signal(SIGALRM, (void *)getpid), ualarm(50000, 0), pause(); fsync(creat("/mnt/f", 0600)); getchar()"#);
    let ran = scratch.ringside(&["trace", "--mount", "disk", &program]).succeeded();
    assert!(!ran.stderr.contains("blocked"), "{ran:?}");
}

#[test]
fn a_fault_inside_the_library_names_the_line_that_called_it() {
    let scratch = Scratch::new();
    scratch.write("x.c", "#include <stdio.h>\nvoid show(char *text) {\n  printf(\"%s!\", text);\n}\nint main(void) { show((char *)8); }\n");
    for arch in ["x86-64", "arm64"] {
        scratch
            .ringside(&["trace", "--arch", arch, "--explain", "x.c"])
            .exited(139)
            .said("called from show (x.c:3)");
    }
}
