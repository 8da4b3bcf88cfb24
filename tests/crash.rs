//! `ringside crash`.

use std::fs;

use crate::support::*;

/// Runs the C statements on a disk whose file `f` has 8 KiB of "a".
fn crash(body: &str, options: &[&str]) -> Ran {
    let scratch = Scratch::with_disk(32);
    let start = r#"static char page[PAGE]; int fd = open("/mnt/f", O_RDWR | O_CREAT, 0644);"#;
    let fill = scratch.program(&format!(
        "{start} memset(page, 'a', PAGE); write(fd, page, PAGE), write(fd, page, PAGE)"
    ));
    scratch.ringside(&["run", "--mount", "disk", &fill]).succeeded();
    scratch.write("a judge.c", "#include <stdio.h>\nint main() { FILE *file = fopen(\"/mnt/f\", \"r+\"); int first = fgetc(file), said = getchar();
        rewind(file), fputs(\"judged\", file); printf(\"it starts with %c\\n\", first); return said == 'd' && first != 'b'; }");
    let before = fs::read(scratch.path("disk")).unwrap();
    let program = scratch.program(&format!("{start} memset(page, 'b', PAGE); {body}"));
    let ran = scratch.ringside(&[&["crash", "--mount", "disk"], options, &[&program]].concat());
    assert!(fs::read(scratch.path("disk")).unwrap() == before);
    ran
}

#[test]
fn overwrites_reach_the_disk_in_any_order_unless_an_fsync_is_between() {
    let second_alone = r#"f: "a" x 4096, "b" x 4096"#;
    crash("write(fd, page, PAGE), write(fd, page, PAGE)", &[])
        .succeeded()
        .said("4 outcomes")
        .said(second_alone);
    let ordered = crash("write(fd, page, PAGE), fdatasync(fd), write(fd, page, PAGE)", &[])
        .said("3 outcomes");
    assert!(
        !ordered
            .said("between the start and the end of fdatasync(3</mnt/f>)")
            .stdout
            .contains(second_alone)
    );
}

#[test]
fn so_do_overwrites_of_what_was_never_synced_and_stores_through_a_mapping() {
    let fresh = r#"fd = creat("/mnt/g", 0644), write(fd, page, PAGE), write(fd, page, PAGE), pwrite(fd, "R", 1, PAGE), pwrite(fd, "H", 1, 0)"#;
    crash(fresh, &[]).said(r#"g: "H", "b" x 8191"#);
    let stores = "volatile char *map = mmap(0, PAGE, 3, MAP_SHARED, fd, 0); map[0] = 'X', map[1] = 'Y', msync(map, PAGE, MS_SYNC)";
    crash(stores, &[]).said("3 outcomes").said(
        r#""X", "a" x 8191 if cut between a store through a mapping #1 and the end of msync("#,
    );
}

#[test]
fn calls_that_look_alike_are_numbered_and_the_outcome_that_lasts_comes_last() {
    let ran = crash(
        r#"write(fd, page, 1), write(fd, page, 1), close(creat("/mnt/lock", 0644)), unlink("/mnt/lock")"#,
        &[],
    );
    assert!(ran.said(r#""b", 1) #2"#).stdout.trim_end().ends_with(" on"));
}

#[test]
fn an_append_is_seen_with_its_own_bytes_or_with_zeros() {
    let ran = crash("lseek(fd, 0, SEEK_END), write(fd, page, 100), write(fd, page, 2000)", &[]);
    ran.succeeded()
        .said("6 outcomes")
        .said(r#""a" x 8192, "\0" x 100"#)
        .said(r#""a" x 8192, "b" x 100, "\0" x 2000"#)
        .said(r#""a" x 8192, "b" x 2100"#);
}

#[test]
fn bytes_that_were_cut_off_never_come_back() {
    crash("ftruncate(fd, 1), ftruncate(fd, 9)", &[])
        .said("4 outcomes")
        .said(r#"f: "a\0\0\0\0\0\0\0\0""#);
}

#[test]
fn a_judge_sees_times() {
    let scratch = Scratch::with_disk(8);
    let program = scratch.program(r#"struct stat it; char said; int fd = open("/mnt/f", O_RDWR | O_CREAT, 0644);
        if (*words[1] == 'j') return fstat(fd, &it), read(0, &said, 1) && (it.st_mtime == 1000) != (said == 's');
        if (*words[1] == 'w') return write(fd, "W", 1), fsync(fd), puts("written"), 0;
        write(fd, "x", 1), fsync(fd), futimens(fd, (struct timespec[]){{1000}, {1000}}), count > 2 && fsync(fd), puts("set")"#);
    let judge = format!("'{program}' judge");
    let crash = |words: &[&str]| {
        scratch
            .ringside(&[&["crash", "--mount", "disk", "--then", &judge, &program], words].concat())
    };
    crash(&["set"]).exited(1);
    crash(&["set", "and sync"]).succeeded();
    scratch.ringside(&["run", "--mount", "disk", &program, "set"]).succeeded();
    crash(&["write"]).succeeded();
}

#[test]
fn the_judge_hears_what_was_promised_and_cannot_change_the_next_state() {
    let judge = ["--then", "a judge.c"];
    crash(r#"write(fd, page, 1), puts("done")"#, &judge)
        .exited(1)
        .said(r#"after the program had printed "done", the judge exited with 1 > it starts with a"#)
        .said("1 of 2 outcomes failed");
    for durable in [
        "write(fd, page, 1), fsync(fd)",
        "write(fd, page, 1), sync()",
        r#"write(open("/mnt/f", O_WRONLY | O_SYNC), page, 1)"#,
        "char *map = mmap(0, PAGE, 3, MAP_SHARED, fd, 0); *map = 'b', msync(map, PAGE, MS_SYNC)",
    ] {
        crash(&format!(r#"{durable}, puts("done")"#), &judge)
            .succeeded()
            .said("Every state passed");
    }
}

#[test]
fn a_sync_makes_durable_only_what_it_names() {
    let other = r#"int other = creat("/mnt/other", 0644);"#;
    let map = "char *map = mmap(0, 2 * PAGE, 3, MAP_SHARED, fd, 0);";
    let replace = r#"fd = open("/mnt/new", O_RDWR | O_CREAT, 0644), write(fd, page, PAGE);"#;
    for unsafe_way in [
        format!("{other} write(fd, page, 1), fsync(other)"),
        format!("{other} write(fd, page, 1), write(other, page, 1), fsync(other)"),
        format!("{map} *map = 'b', msync(map + PAGE, PAGE, MS_SYNC)"),
        format!("{map} *map = 'b', msync(map, PAGE, MS_ASYNC)"),
        r#"write(fd, page, 1), pwrite(open("/mnt/f", O_WRONLY | O_SYNC), page, 1, PAGE)"#.into(),
        r#"write(fd, page, 1), fsync(open("/mnt", 0))"#.into(),
        format!(r#"{replace} rename("/mnt/new", "/mnt/f"), fsync(open("/mnt", 0))"#),
        format!(r#"{replace} fsync(fd), rename("/mnt/new", "/mnt/f")"#),
        format!(r#"{other} {replace} fsync(fd), rename("/mnt/new", "/mnt/f"), fsync(other)"#),
        format!(
            r#"mkdir("/mnt/d", 0700); {replace} fsync(fd), rename("/mnt/new", "/mnt/f"), fsync(open("/mnt/d", 0))"#
        ),
        format!(
            "ftruncate(fd, 0), fsync(fd), write(fd, page, PAGE), write(fd, page, PAGE); {map} msync(map + PAGE, PAGE, MS_SYNC)"
        ),
    ] {
        let ran = crash(&format!(r#"{unsafe_way}; puts("done")"#), &["--then", "a judge.c"]);
        assert_eq!(ran.status, 1, "{unsafe_way}\n{}{}", ran.stdout, ran.stderr);
    }
    let safe = format!(
        r#"{replace} fdatasync(fd), rename("/mnt/new", "/mnt/f"), fsync(open("/mnt", 0)), puts("done")"#
    );
    crash(&safe, &["--then", "a judge.c"]).succeeded().said("Every state passed");
}

#[test]
fn a_commit_that_the_program_did_not_ask_for_promises_nothing() {
    let fills = r#"write(fd, page, 1); for (int i = 0; i < 300; i++) sprintf(page, "/mnt/%d", i), mkdir(page, 0700); puts("done")"#;
    crash(fills, &["--states", "6", "--then", "a judge.c"]).exited(1).said("failed in the sample");
}

#[test]
fn data_can_lag_behind_a_later_commit_and_a_long_write_can_be_cut() {
    crash(r#"write(fd, page, 1), mkdir("/mnt/done", 0700)"#, &[])
        .said("4 outcomes")
        .said(r#"done: a folder f: "a" x 8192"#);
    let long = r#"write(creat("/mnt/g", 0644), memset(pages(3, 3), 'c', 3 * PAGE), 3 * PAGE)"#;
    crash(long, &[]).said("16 outcomes").said(r#"g: "c" x 4096 if"#).said(r#"g: "c" x 8192"#);
}

#[test]
fn what_another_thread_prints_during_a_sync_is_not_yet_true() {
    let early = r#"static volatile int has_begun; unsigned long other;
        void *say(void *_) { while (!has_begun) sched_yield(); write(1, "done", 4); }
        pthread_create(&other, 0, say, 0), write(fd, page, 1), has_begun = 1, fsync(fd), pthread_join(other, 0)"#;
    // Now and then the disk answers before the thread has had to wait, and then nothing is printed too early.
    let mut runs = (0..5).map(|_| crash(early, &["--then", "a judge.c"]));
    runs.find(|ran| ran.status == 1)
        .expect("a run in which the other thread was early")
        .said("between the start and the end of fsync(3</mnt/f>) after the program had printed")
        .said(r#"from write(3</mnt/f>, "b", 1) on"#);
}

#[test]
fn permissions_are_compared() {
    crash(r#"fchmod(fd, 0600), write(fd, page, 1), fdatasync(fd)"#, &[])
        .said(r#"f: "b", "a" x 8191, mode 0644 if cut at any time from write("#)
        .said(r#"f: "a" x 8192, mode 0600 if cut between fchmod("#);
}

#[test]
fn a_judge_gets_the_programs_stdout_byte_for_byte() {
    let scratch = Scratch::with_disk(8);
    let program = scratch.program(
        r#"unsigned char all[256], got[999]; for (int i = 0; i < 256; i++) all[i] = i;
        if (count == 1) return write(1, all, 256), write(2, "noise", 5), 0;
        return fread(got, 1, 999, stdin) != 256 || memcmp(got, all, 256)"#,
    );
    let judge = format!("'{program}' judge");
    scratch
        .ringside(&["crash", "--mount", "disk", "--then", &judge, &program])
        .succeeded()
        .said("Every state passed");
}

#[test]
fn two_stores_can_be_parted_on_arm64_and_under_a_seed() {
    let scratch = Scratch::with_disk(8);
    scratch.write("x.c", "#include <fcntl.h>\n#include <sys/mman.h>\n#include <unistd.h>\nint main() { int fd = open(\"/mnt/f\", O_RDWR | O_CREAT, 0644);
        write(fd, \"ab\", 2), fsync(fd); volatile char *map = mmap(0, 2, 3, MAP_SHARED, fd, 0); map[0] = 'X', map[1] = 'Y'; }");
    for options in [["--arch", "arm64"], ["--schedule", "1"]] {
        scratch
            .ringside(&["crash", options[0], options[1], "--mount", "disk", "x.c"])
            .succeeded()
            .said(r#"f: "Xb""#);
    }
}

#[test]
fn a_sample_is_called_one() {
    let stores = "volatile char *map = mmap(0, PAGE, 3, MAP_SHARED, fd, 0); for (int i = 0; i < 999; i++) map[1] = 'c'";
    crash(stores, &["--then", "a judge.c"])
        .said("too many stores through a mapping")
        .said("Every state of the sample passed");
    let many =
        r#"for (int i = 0; i < 140; i++) sprintf(page, "/mnt/%d", i), close(creat(page, 0644))"#;
    crash(many, &["--states", "90"])
        .succeeded()
        .said("this is a sample of 90")
        .said("--all shows the other")
        .said("more that have changed");
}

#[test]
fn what_makes_no_sense_is_refused_and_a_failed_program_is_not_passed_over() {
    run(&["crash", "write"]).exited(125).said("needs a disk");
    crash("", &["--save", "a:b"]).exited(125).said("takes no --save");
    crash("", &["--then", "no-such-judge"]).exited(127);
    crash("return 3", &[])
        .exited(3)
        .said("The program exited with 3")
        .said("every file is as it was");
}

#[test]
fn sqlite_keeps_every_committed_transaction_in_every_state() {
    if !ON_X86_LINUX {
        return;
    }
    let scratch = Scratch::with_disk(32);
    fs::copy(project("examples/bank.py"), scratch.path("bank.py")).unwrap();
    // Each outcome costs a start of Python, so the usual run takes a sample.
    let states = if std::env::var_os("RINGSIDE_EFFORT").is_some() { "1000" } else { "16" };
    let words =
        ["crash", "--mount", "disk", "--states", states, "--then", "bank.py check", "bank.py"];
    scratch.ringside(&words).succeeded().said("1 2 3").said("Every state").said("passed.");
}
