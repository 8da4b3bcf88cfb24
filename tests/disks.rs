//! `disk new` and `--mount`, with e2fsprogs as the oracle.

use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::process::{Child, Stdio};

use crate::streams::first_line;
use crate::support::*;

fn shell(scratch: &Scratch, line: &str) -> Ran {
    scratch.ringside(&["shell", "--mount", "disk", "--", "-c", &format!("cd /mnt && {line}")])
}

fn held(scratch: &Scratch, path: &str) -> String {
    scratch.sh(&format!("debugfs -R 'cat {path}' disk")).stdout
}

/// It has made `kept`, with no fsync, and then does the `rest`.
fn start(scratch: &Scratch, options: &[&str], rest: &str) -> Child {
    let program = scratch.program(&format!(
        r#"write(creat("kept", 0644), "data", 4), puts("up"), fflush(stdout); {rest}"#
    ));
    let mut command =
        scratch.command(&[&["run", "--mount", "disk:."], options, &[&program]].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(first_line(child.stdout.as_mut().unwrap()), "up\n");
    child
}

#[test]
fn a_new_disk_of_any_size_is_clean_and_replaces_nothing() {
    for mib in [2, 9, 31, 32, 129, 600, 20_000] {
        Scratch::with_disk(mib).assert_disk_is_clean();
    }
    let scratch = Scratch::new();
    scratch.write("notes", "mine");
    scratch.ringside(&["disk", "new", "notes", "--size", "8"]).exited(125).said("already exists");
    assert_eq!(scratch.read("notes"), "mine");
    scratch.ringside(&["disk", "new", "tiny", "--size", "1"]).exited(125);
    scratch.ringside(&["run", "--mount", "notes:/etc", "write"]).exited(125).said("would hide");
    scratch.ringside(&["run", "--mount", "none", "write"]).exited(125).said("ringside disk new");
}

#[test]
fn files_outlive_the_machine_and_open_on_the_other_one() {
    let scratch = Scratch::with_disk(8);
    shell(&scratch, "mkdir d && echo one > d/a && ln d/a b && ln -s d/a c && chmod 600 b")
        .succeeded();
    scratch.ringside(&["run", "--arch", "arm64", "--mount", "disk", "atomic-save"]).succeeded();
    shell(&scratch, "cat c settings; stat -c ' %h %a %u' d/a").printed("one\nnew 2 600 1000\n");
    assert_eq!(held(&scratch, "b"), "one\n");
    scratch
        .ringside(&["run", "--mount", "disk:/data/x", "--save", "/data/x/d:out", "write"])
        .succeeded();
    assert_eq!(scratch.read("out/a"), "one\n");
    scratch.assert_disk_is_clean();
}

#[test]
fn what_mke2fs_made_works_with_any_block_size_and_with_indexed_folders() {
    for options in ["-b 1024", "-b 2048 -I 128", "-b 4096 -g 2048"] {
        let scratch = Scratch::new();
        (0..1500).for_each(|index| {
            _ = scratch.write(&format!("tree/many/file-{index}"), index.to_string())
        });
        scratch.write("tree/large", "0123456789".repeat(500_000));
        scratch.sh(&format!("mke2fs -q -t ext3 {options} -d tree disk 40M && e2fsck -fyD disk; debugfs -R 'htree many' disk")).said("Root node dump");
        scratch
            .sh(&format!("debugfs -w -R 'ea_set large user.note {}' disk", "x".repeat(500)))
            .succeeded();
        let line = "cat many/file-1234; tail -c 4 large; rm many/file-1*; ls many | wc -l";
        scratch
            .ringside(&["shell", "--uid", "0", "--mount", "disk:.", "--", "-c", line])
            .printed("12346789889\n");
        scratch.assert_disk_is_clean();
        let line = "mv large many/new && cp many/new other && rm many/new";
        scratch
            .ringside(&["shell", "--uid", "0", "--mount", "disk:.", "--", "-c", line])
            .succeeded();
        shell(&scratch, "echo by the user > mine").succeeded();
        scratch.assert_disk_is_clean();
        assert_eq!(held(&scratch, "other"), scratch.read("tree/large"));
    }
}

#[test]
fn what_cannot_be_mounted_is_refused_and_left_as_it_is() {
    let scratch = Scratch::new();
    let spoil =
        |command: &str| format!("mke2fs -q -t ext3 disk 8M && debugfs -w -R '{command}' disk");
    for (make, reason) in [
        ("mke2fs -q -t ext4 disk 8M".into(), "features of ext4"),
        ("mke2fs -q -t ext2 disk 8M".into(), "no journal"),
        ("mke2fs -Fq -t ext3 -b 8192 disk 32M".into(), "larger than a page"),
        ("echo hello > disk".into(), "no ext3 file system"),
        (": > disk".into(), "no ext3 file system"),
        ("mke2fs -q -t ext3 disk 8M && truncate -s 4M disk".into(), "shorter than its file system"),
        (spoil("ssv state 2"), "marked as damaged. `e2fsck -f`"),
        (spoil("ssv first_ino 3"), "superblock is damaged"),
        (spoil("set_bg 0 inode_table 1"), "group descriptors are damaged"),
        (spoil("clri <8>"), "journal is damaged"),
        (spoil("clri <2>"), "top folder is damaged"),
        (spoil("ssv last_orphan 5"), "orphans is damaged"),
    ] {
        scratch.sh(&format!("rm -f disk; {make}")).succeeded();
        let before = fs::read(scratch.path("disk")).unwrap();
        for command in ["run", "crash"] {
            scratch
                .ringside(&[command, "--mount", "disk", "write"])
                .exited(125)
                .said("cannot mount disk:")
                .said(reason);
        }
        assert!(fs::read(scratch.path("disk")).unwrap() == before, "{make}");
    }
}

#[test]
fn damage_that_is_met_later_is_an_error_and_the_rest_is_kept() {
    let scratch = Scratch::with_disk(8);
    shell(&scratch, "echo one > bad").succeeded();
    scratch.sh("debugfs -w -R 'sif bad block[0] 2' disk").succeeded();
    shell(&scratch, "cat bad; echo two > good")
        .succeeded()
        .said("Input/output error")
        .said("disk is damaged");
    assert_eq!(held(&scratch, "good"), "two\n");
    shell(&scratch, "true").exited(125).said("marked as damaged");
}

#[test]
fn a_journal_that_another_left_is_replayed_but_for_what_was_revoked() {
    let scratch = Scratch::with_disk(8);
    shell(&scratch, "printf old > a; printf old > b; printf old > c").succeeded();
    let [a, b, c] = ["a", "b", "c"].map(|name| {
        scratch.sh(&format!("debugfs -R 'bmap {name} 0' disk")).stdout.trim().to_owned()
    });
    scratch.write("new", [b"new", &[0; 1021][..]].concat().repeat(2));
    scratch.write("script", format!("jo\njw -b {a},{b} new\njw -r {b}\njw -c -b {c} new\njc\n"));
    scratch.sh("debugfs -w -f script disk && dumpe2fs -h disk").said("needs_recovery");
    shell(&scratch, "cat a b c").printed("newoldold");
    scratch.assert_disk_is_clean();
}

#[test]
fn every_ending_leaves_it_clean_and_whole() {
    let busy = r#"int gone = creat("gone", 0644); unlink("gone"); for (char *bytes = pages(64, 1);;) pwrite(gone, bytes, 64 * PAGE, rand() % 3000000)"#;
    for (options, signal, rest, status) in [
        (&[][..], Some(Signal::INT), busy, 130),
        (&[], Some(Signal::HUP), "pause()", 129),
        (&["--timeout", "3"], None, busy, 124),
        (&[], None, "abort()", 134),
        (&["--memory", "32"], None, "for (;;) memset(pages(256, 3), 1, 1 << 20)", 137),
    ] {
        let scratch = Scratch::with_disk(8);
        let mut child = start(&scratch, options, rest);
        signal.iter().for_each(|signal| kill_process(Pid::from_child(&child), *signal).unwrap());
        assert_eq!(child.wait().unwrap().code(), Some(status));
        scratch.assert_disk_is_clean();
        assert_eq!(held(&scratch, "kept"), "data");
    }
}

#[test]
fn one_in_use_is_refused_and_what_was_never_synced_goes_out_in_time() {
    let scratch = Scratch::with_disk(8);
    let mut child = start(&scratch, &[], "pause()");
    for command in ["run", "crash"] {
        scratch
            .ringside(&[command, "--mount", "disk", "write"])
            .exited(125)
            .said("another ringside is using it");
    }
    eventually("a commit", || {
        scratch.sh("debugfs -R logdump disk").stdout.contains("commit block")
    });
    child.kill().unwrap();
    child.wait().unwrap();
    scratch.sh("e2fsck -y disk").said("recovering journal");
    scratch.assert_disk_is_clean();
    assert_eq!(held(&scratch, "kept"), "data");
}

#[test]
fn a_file_of_ten_times_the_memory_is_written_and_read_back() {
    let scratch = Scratch::with_disk(400);
    let program = scratch.program(
        r#"static long block[8192]; int fd = open("/mnt/large", O_RDWR | O_CREAT, 0644); long count_ = 5120, wrong = 0;
        for (long i = 0; i < count_; i++) block[i % 8192] = i, wrong += write(fd, block, sizeof block) != sizeof block;
        for (long i = 0; i < count_; i++) pread(fd, block, sizeof block, i * sizeof block), wrong += block[i] != i || block[i + 1];
        long *all = mmap(0, count_ * sizeof block, 3, MAP_SHARED, fd, 0);
        for (long i = 0; i < count_; i++) wrong += all[i * 8193]++ != i;
        for (long i = 0; i < count_; i += 7) wrong += all[i * 8193] != i + 1;
        TRY(wrong)"#,
    );
    scratch.ringside(&["run", "--memory", "32", "--mount", "disk", &program]).printed("wrong: 0\n");
    scratch.assert_disk_is_clean();
}

#[test]
fn a_full_disk_says_so_and_gives_its_room_back() {
    let scratch = Scratch::with_disk(2);
    let fill = "cat /dev/zero > all; stat -c %s all; mkdir d; rm all";
    let ran = shell(
        &scratch,
        &format!("{fill}; {fill}; i=0; while touch $i; do i=$((i+1)); done; echo $i"),
    )
    .said("No space left");
    let lines: Vec<&str> = ran.stdout.lines().collect();
    assert!(lines[0] == lines[1] && lines[0].len() == 6 && lines[2] == "501", "{ran:?}");
    scratch.assert_disk_is_clean();
    let store = r#"int fd = open("/mnt/0", O_RDWR); ftruncate(fd, 1 << 22); memset(mmap(0, 1 << 22, 3, MAP_SHARED, fd, 0), 1, 1 << 22)"#;
    scratch.ringside(&["run", "--mount", "disk", &scratch.program(store)]).exited(128 + 7);
    scratch.assert_disk_is_clean();
}

#[test]
fn threads_that_wait_for_the_disk_in_turn_lose_nothing() {
    for (seed, compiler, mib) in [("1", compilers()[0], 16), ("2", arm64_compiler(), 32)] {
        let scratch = Scratch::with_disk(mib);
        let program = scratch.compile(compiler, &project("tests/programs/churn.c"), &["-static"]);
        scratch
            .ringside(&[
                "run",
                "--memory",
                "32",
                "--mount",
                "disk:.",
                "--save",
                "/tmp:copies",
                &program,
                seed,
                "600",
            ])
            .succeeded();
        scratch.assert_disk_is_clean();
        (0..4).for_each(|file| {
            assert!(
                held(&scratch, &format!("file{file}"))
                    == scratch.read(&format!("copies/file{file}"))
            )
        });
    }
}

#[test]
fn a_call_that_sleeps_for_its_buffer_is_still_one_step() {
    if !ON_X86_LINUX {
        return;
    }
    let scratch = Scratch::with_disk(32);
    let program = scratch.compile("gcc", &project("tests/programs/races.c"), &["-static"]);
    scratch.ringside(&["run", "--mount", "disk", &program, "prepare"]).succeeded();
    for command in ["run", "trace"] {
        scratch.ringside(&[command, "--mount", "disk", &program]).exited(7).printed(
            "two appends: 20\na write to a full pipe whose reader leaves: errno 32\none descriptor given twice: 0\na write and a fallocate: 1048576\n",
        );
    }
}

#[test]
fn random_calls_leave_it_clean() {
    let scratch = Scratch::with_disk(4);
    for (mode, count) in [("calls", "50000"), ("crowd", "8"), ("hoard", "8")] {
        let words =
            ["run", "--uid", "0", "--memory", "64", "--mount", "disk:.", "fuzz", mode, "5", count];
        scratch.ringside(&words).succeeded().said("the kernel survived");
        scratch.sh("e2fsck -fn disk").succeeded();
    }
}

#[test]
fn an_fsync_is_followed_to_the_disk_and_its_interrupt_is_shown() {
    let scratch = Scratch::with_disk(8);
    for arch in ["x86-64", "arm64"] {
        let trace = |words: &[&str]| {
            scratch
                .ringside(
                    &[&["trace", "--arch", arch, "--mount", "disk"], words, &["atomic-save"]]
                        .concat(),
                )
                .succeeded()
        };
        trace(&[]).said("irq: disk");
        trace(&["--explain", "-e", "trace=fsync"])
            .said("Dirty pages go from the page cache")
            .said("has to wait")
            .said("Writes the commit block")
            .said("ext3/journal.rs:");
    }
}

#[test]
fn a_disk_that_any_user_has_filled_is_writable() {
    let scratch = Scratch::new();
    scratch.write("tree/inner/notes", "a\n");
    let owners =
        "for path in inner inner/notes; do echo sif $path uid 1001; echo sif $path gid 1001; done";
    scratch
        .sh(&format!("mke2fs -q -t ext3 -d tree disk 16M && {owners} | debugfs -w -f - disk"))
        .succeeded();
    shell(&scratch, "echo b >> inner/notes && touch inner/new && chmod 600 inner/notes")
        .succeeded();
    scratch
        .ringside(&["shell", "--uid", "0", "--mount", "disk", "-c", "stat -c %u /mnt/inner/notes"])
        .printed("1001\n");
    scratch.assert_disk_is_clean();
}

/// The answers are those of Linux's ext4, to root.
#[test]
fn immutable_and_append_only_files_are_protected() {
    let scratch = Scratch::with_disk(8);
    shell(&scratch, "mkdir fixed-d log-d && touch fixed log fixed-d/f log-d/f").succeeded();
    let flags = "sif fixed flags 0x10\\nsif fixed-d flags 0x10\\nsif log flags 0x20\\nsif log-d flags 0x20\\n";
    scratch.sh(&format!("printf '{flags}' | debugfs -w -f - disk")).succeeded();
    let program = scratch.program(r#"char *names[] = {"fixed", "log"}, path[99]; int fd;
        #define ERRNO(call) printf(" %d", (long)(call) < 0 ? errno : 0)
        for (int i = 0; i < 2; i++) {
            char *name = names[i];
            ERRNO(open(name, O_WRONLY)), ERRNO(open(name, O_RDONLY | O_TRUNC)), ERRNO(truncate(name, 0)), ERRNO(unlink(name)), ERRNO(rename(name, "x"));
            ERRNO(link(name, "x")), ERRNO(chmod(name, 0)), ERRNO(chown(name, 1, 1)), ERRNO(utimes(name, (struct timeval[2]){0}));
            ERRNO(unlink((sprintf(path, "%s-d/f", name), path))), printf(";"), ERRNO(creat((sprintf(path, "%s-d/new", name), path), 0600));
            ERRNO(utimes(name, 0)), ERRNO(fd = open(name, O_RDWR | O_APPEND)), puts("");
        }
        ERRNO(write(fd, "x", 1)), ERRNO(ftruncate(fd, 0)), ERRNO(fcntl(fd, F_SETFL, 0)), ERRNO(fallocate(fd, 3, 0, 1)), ERRNO(mmap(0, 1, PROT_READ, MAP_SHARED, fd, 0));
        ERRNO(chown("fixed", -1, -1)), ERRNO(chown("log", -1, -1))"#);
    scratch
        .ringside(&["run", "--uid", "0", "--mount", "disk:.", &program])
        .printed(" 1 1 1 1 1 1 1 1 1 1; 1 1 1\n 1 1 1 1 1 1 1 1 1 1; 0 0 0\n 0 1 1 1 13 1 0");
}

#[test]
fn a_mapped_file_grows_in_linear_time() {
    let scratch = Scratch::with_disk(64);
    let program = scratch.program(r#"long records = atol(words[1]); struct rusage usage; int fd = open("/mnt/log", O_RDWR | O_CREAT | O_TRUNC, 0644);
        char *log = mmap(0, records * 1000, 3, MAP_SHARED, fd, 0);
        for (long i = 0; i < records; i++) ftruncate(fd, (i + 1) * 1000), log[i * 1000] = 1;
        getrusage(RUSAGE_SELF, &usage), printf("%ld", usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec)"#);
    let [few, many] = ["1500", "15000"].map(|records| {
        let counted = scratch.ringside(&["run", "--icount", "--mount", "disk", &program, records]);
        counted.succeeded().stdout.parse::<u64>().unwrap()
    });
    assert!(many < 13 * few, "{few} and {many} thousand instructions");
}

/// Linux 6 ends the watch when the last name goes, so this is not among the cases that are compared with the host.
#[test]
fn a_watch_lasts_while_the_file_is_open_under_any_name() {
    let scratch = Scratch::with_disk(8);
    let program = scratch.program(r#"int fd = creat("/mnt/a", 0600), watcher = syscall(SYS_inotify_init1, O_NONBLOCK); char news[99];
        syscall(SYS_inotify_add_watch, watcher, "/mnt/a", 0x400), link("/mnt/a", "/mnt/b"), unlink("/mnt/a"), unlink("/mnt/b");
        printf("%ld", read(watcher, news, 99)), close(fd), printf(" %ld", read(watcher, news, 99))"#);
    scratch.ringside(&["run", "--mount", "disk", &program]).printed("-1 32");
}
