//! Running out of anything is an errno or one killed process, and the next program runs.

use crate::support::*;

/// Runs `hog` in a child, kills whatever is left of it, and then starts a program.
fn exhaust(hog: &str, ending: &str) {
    let scratch = Scratch::new();
    let source = format!(
        r#"#include "case.h"
        #include <pthread.h>
        static int deep(volatile char *up) {{ volatile char frame[4000] = {{*up}}; return deep(frame) + frame[0]; }}
        static void *idle(void *unused) {{ for (;;) pause(); }}
        int main(int count, char **words) {{
            char name[32]; long i = 0;
            if (count > 1) return puts("the next program runs") < 0;
            IN_CHILD("the hog", {hog});
            kill(-1, SIGKILL), nap(100), unlink("big");
            execl(words[0], words[0], "next", (char *)0);
        }}"#
    );
    let program =
        scratch.compile(compilers()[0], scratch.write("hog.c", source).as_ref(), &["-static"]);
    run(&["run", "--memory", "64", &program])
        .succeeded()
        .said(ending)
        .said("the next program runs");
}

macro_rules! hogs {
    ($($name:ident: $hog:literal => $ending:literal,)*) => {
        $(#[test]
        fn $name() {
            exhaust($hog, $ending);
        })*
    };
}

hogs! {
    endless_fork: r#"while ((i = fork()) > 0) {} if (!i) idle(0); show("fork", i)"# => "fork: errno 11",
    a_fork_bomb: "if (!fork()) for (;;) fork(); nap(300)" => "the hog: exit 0",
    endless_allocation: "for (;;) *pages(1, PROT_READ | PROT_WRITE) = 1" => "the hog: signal 9",
    endless_page_tables: "for (;;) *(volatile char *)pages(1 << 18, PROT_READ)" => "the hog: signal 9",
    one_large_file: r#"int fd = creat("big", 0600); while ((i = write(fd, pages(256, PROT_READ), 1 << 20)) > 0) {} show("write", i)"# => "write: errno 28",
    many_files: r#"while (sprintf(name, "%ld", i++), mkdir(name, 0700) == 0) {} show("mkdir", -1); while (i--) sprintf(name, "%ld", i), rmdir(name)"# => "mkdir: errno 28",
    empty_files: r#"while (sprintf(name, "%ld", i++), close(creat(name, 0600)) == 0) {} TRY(creat(name, 0600)); IN_CHILD("rm", unlink("1"))"# => "errno 28 rm: exit 0",
    a_mapped_file: r#"int fd = open("big", O_RDWR | O_CREAT, 0600); ftruncate(fd, 1 << 30); for (char *at = mmap(0, 1 << 30, 3, MAP_SHARED, fd, 0);; at += PAGE) *at = 1"# => "the hog: signal 7",
    deep_folders: r#"while (!mkdir("d", 0700)) chdir("d"), i++; TRY(syscall(SYS_getcwd, name, 32)); while (i--) chdir(".."), rmdir("d")"# => "errno 36",
    deep_recursion: r#"deep("")"# => "the hog: signal 11",
    descriptors: r#"while (dup(1) >= 0) {} show("dup", -1)"# => "dup: errno 24",
    full_pipes: r#"int ends[2]; char *block = pages(16, PROT_READ); setrlimit(RLIMIT_NOFILE, &(struct rlimit){4096, 4096}); while (!pipe(ends)) if (write(ends[1], block, 65536) < 0) show("write", -1), exit(0)"# => "write: errno 12",
    mappings: r#"while (pages(1, i++ % 2) != MAP_FAILED) {} show("mmap", -1)"# => "mmap: errno 12",
    threads: r#"pthread_t thread; while (!(i = pthread_create(&thread, 0, idle, 0))) {} show("pthread_create", i)"# => "pthread_create: 11",
    queued_signals: r#"sigset_t all; sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0); while (!sigqueue(getpid(), SIGRTMIN, (union sigval){0})) {} show("sigqueue", -1)"# => "sigqueue: errno 11",
    a_huge_mapping: "TRY(pages(1L << 30, PROT_READ | PROT_WRITE))" => "errno 12",
    a_huge_read: r#"read(open("/dev/zero", 0), mmap(0, 1L << 32, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), 1L << 32)"# => "the hog: signal 9",
    huge_counts: "TRY(syscall(SYS_poll, name, -1, 0)); TRY(syscall(SYS_writev, 1, name, 1 << 30)); TRY(syscall(SYS_dup2, 1, 1 << 30))" => "1 << 30): errno 9",
}

#[test]
fn ten_thousand_programs_leave_free_memory_as_it_was() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"if (count > 1) return 0;
        long info[14], before = 0, names = 0; char name[32];
        for (int round = -20; round < 10000; round++) {
            if (!fork()) execl(words[0], "x", "x", (char *)0);
            wait(0), syscall(SYS_sysinfo, info);
            if (round == -1) before = info[5];
        }
        printf("lost %ld\n", before - info[5])"#,
    );
    run(&["run", "--memory", "64", &program]).succeeded().printed("lost 0\n");
}

#[test]
fn a_long_chain_of_passed_sockets_is_freed_and_a_cycle_is_refused() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"int first[2], next[2], last, length = 0;
        long pass(int over, int fd) { long control[] = {20, 1L << 32 | 1, fd}, header[] = {0, 0, (long)&(struct iovec){"f", 1}, 1, (long)control, 24, 0}; return syscall(SYS_sendmsg, over, header, 0); }
        syscall(SYS_socketpair, 1, 1, 0, first), last = first[1];
        while (length < 9000 && !syscall(SYS_socketpair, 1, 1, 0, next) && pass(next[0], last) == 1) close(last), close(next[0]), last = next[1], length++;
        TRY(length); TRY(pass(first[0], last)); TRY(close(last)); TRY(read(first[0], &last, 1))"#);
    run(&["run", &program]).printed("length: 9000\npass(first[0], last): errno 109\nclose(last): 0\nread(first[0], &last, 1): 0\n");
}
