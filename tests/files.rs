//! `--file`, `--save` and `--disk`.

use std::fs;

use crate::support::*;

const COPY: &str = "char text[99]; int from = open(words[1], O_RDONLY), to = open(words[2], O_WRONLY | O_CREAT | O_TRUNC, 0644);
    return from < 0 || write(to, text, read(from, text, 99)) < 0";

#[test]
fn files_go_in_under_the_name_typed_or_the_one_given() {
    let scratch = Scratch::new();
    let (copy, absolute) = (scratch.program(COPY), scratch.write("data/a:b", "text"));
    let placements = [
        ("data/a:b", "data/a:b"),
        ("data", "data/a:b"),
        ("data:/srv/x", "/srv/x/a:b"),
        ("data/a:b:/tmp", "/tmp/a:b"),
        (&absolute, &absolute),
    ];
    for (option, guest) in placements {
        scratch
            .ringside(&["run", "--file", option, &copy, guest, "/dev/stdout"])
            .succeeded()
            .printed("text");
    }
}

#[test]
fn the_host_changes_only_through_save() {
    let scratch = Scratch::new();
    let copy = scratch.program(COPY);
    for (name, text) in
        [("work/a", "new"), ("work/b", "old"), ("out/kept", "kept"), ("out/b", "older")]
    {
        scratch.write(name, text);
    }
    scratch
        .ringside(&[
            "run",
            "--file",
            "work",
            "--save",
            "work/b:one",
            "--save",
            "work:out",
            &copy,
            "work/a",
            "work/b",
        ])
        .succeeded();
    assert_eq!(
        ["work/b", "one", "out/b", "out/kept"].map(|name| scratch.read(name)),
        ["old", "new", "new", "kept"]
    );
}

#[test]
fn a_link_in_a_folder_brings_nothing_in() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("work")).unwrap();
    std::os::unix::fs::symlink(scratch.write("secret", "secret"), scratch.path("work/link"))
        .unwrap();
    scratch
        .ringside(&["run", "--file", "work", &scratch.program(COPY), "work/link", "/dev/stdout"])
        .exited(1)
        .printed("");
}

#[test]
fn a_failed_save_leaves_the_old_file_whole() {
    let scratch = Scratch::new();
    scratch.write("result", "old");
    scratch
        .ringside(&["run", "--save", "never-made:result", "rings"])
        .exited(125)
        .said("cannot save never-made")
        .said("No such file");
    assert_eq!(scratch.read("result"), "old");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
}

#[test]
fn a_run_that_times_out_is_still_saved() {
    let scratch = Scratch::new();
    let program = scratch
        .program(r#"pwrite(open("log", O_WRONLY | O_CREAT, 0644), "end", 3, 9000); for (;;) {}"#);
    scratch.ringside(&["run", "--timeout", "5", "--save", "log:log", &program]).exited(124);
    assert_eq!(scratch.read("log"), "\0".repeat(9000) + "end");
}

#[test]
fn the_disk_keeps_what_was_written() {
    let scratch = Scratch::new();
    let disk = scratch.write("my,disk", vec![b'.'; 4096 + 512]);
    let program = scratch.program(r#"char old[2]; int fd = open("/dev/vda", O_RDWR); TRY(lseek(fd, 0, SEEK_END)); TRY(write(fd, "x", 1));
        TRY(pwrite(fd, "across", 6, 4093)); TRY(pwrite(fd, "the end", 7, 4605)); TRY(pread(fd, old, 2, 4092)); write(1, old, 2)"#);
    let ran = run(&["run", "--disk", &disk, &program]).succeeded();
    let values: Vec<&str> =
        ran.stdout.lines().map(|line| line.rsplit(": ").next().unwrap()).collect();
    assert_eq!(values, ["4608", "errno 28", "6", "3", "2", ".a"]);
    assert_eq!(scratch.read("my,disk"), ".".repeat(4093) + "across" + &".".repeat(506) + "the");
}
