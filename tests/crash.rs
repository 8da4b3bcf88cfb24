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
    let stores = "char *map = mmap(0, PAGE, 3, MAP_SHARED, fd, 0); map[0] = 'X', getppid(), map[1] = 'Y', msync(map, PAGE, MS_SYNC)";
    crash(stores, &[])
        .said("3 outcomes")
        .said(r#""X", "a" x 8191 if cut between getppid() and the end of msync("#);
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
fn an_append_is_never_seen_with_bytes_that_were_not_written() {
    let ran = crash("lseek(fd, 0, SEEK_END), write(fd, page, 100), write(fd, page, 2000)", &[]);
    ran.succeeded()
        .said("3 outcomes")
        .said(r#""a" x 8192, "b" x 100"#)
        .said(r#""a" x 8192, "b" x 2100"#);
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
fn a_sample_is_called_one() {
    let many =
        r#"for (int i = 0; i < 40; i++) sprintf(page, "/mnt/%d", i), close(creat(page, 0644))"#;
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
