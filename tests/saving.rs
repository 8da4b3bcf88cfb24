//! `--file work --save work:work` changes on the host just what the guest changed.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::time::{Duration, UNIX_EPOCH};

use crate::streams::first_line;
use crate::support::*;

fn folder(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in names {
        let path = scratch.write(&format!("work/{name}"), "old");
        File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1000)).unwrap();
    }
    scratch
}

/// `on_host` runs while the guest is up, and then `in_guest`, which can use `put(name)`.
fn round_trip(scratch: &Scratch, on_host: impl FnOnce(), in_guest: &str) -> Ran {
    let program = scratch.program(&format!(
        "\n#define put(name) write(creat(name, 0644), \"guest\", 5)\nputs(\"up\"), fflush(stdout), getchar(), chdir(\"work\"); {in_guest}"
    ));
    let mut command = scratch.command(&["run", "--file", "work", "--save", "work:work", &program]);
    let mut child = start_with_pipes(&mut command);
    first_line(child.stdout.as_mut().unwrap());
    on_host();
    child.stdin.take().unwrap().write_all(b"\n").unwrap();
    Ran::from(child.wait_with_output().unwrap()).succeeded()
}

fn about(scratch: &Scratch, name: &str) -> fs::Metadata {
    fs::symlink_metadata(scratch.path(&format!("work/{name}"))).unwrap()
}

fn chmod(scratch: &Scratch, name: &str, mode: u32) {
    fs::set_permissions(scratch.path(&format!("work/{name}")), Permissions::from_mode(mode))
        .unwrap();
}

fn names(scratch: &Scratch) -> Vec<String> {
    let listed = fs::read_dir(scratch.path("work")).unwrap();
    let mut names: Vec<String> =
        listed.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn what_the_guest_did_not_touch_is_not_touched() {
    let scratch = folder(&["edited", "fixed", "gone", "inner/gone"]);
    chmod(&scratch, "fixed", 0o444);
    symlink("fixed", scratch.path("work/link")).unwrap();
    let stamp = |name: &str| (about(&scratch, name).ino(), about(&scratch, name).ctime_nsec());
    let before = ["fixed", "link"].map(stamp);
    let on_host = || {
        scratch.write("work/edited", "host");
        fs::remove_file(scratch.path("work/gone")).unwrap();
        fs::remove_dir_all(scratch.path("work/inner")).unwrap();
    };
    let ran = round_trip(
        &scratch,
        on_host,
        r#"char b[9]; read(open("edited", O_RDWR), b, 9), put("new")"#,
    );
    assert_eq!(names(&scratch), ["edited", "fixed", "link", "new"]);
    assert_eq!(
        [scratch.read("work/edited"), scratch.read("work/new"), ran.stderr],
        ["host", "guest", ""]
    );
    assert_eq!(["fixed", "link"].map(stamp), before);
}

#[test]
fn what_both_sides_changed_is_kept_twice() {
    let scratch = folder(&["both", "both.from-guest", "alike", "mapped"]);
    chmod(&scratch, "both", 0o600);
    let on_host = || {
        for (name, text) in
            [("both", "new"), ("alike", "guest"), ("made", "host"), ("clash/inner", "host")]
        {
            scratch.write(&format!("work/{name}"), text);
        }
    };
    let in_guest = r#"put("both"), put("alike"), put("made"), put("clash"); *(char *)mmap(0, 1, 3, MAP_SHARED, open("mapped", O_RDWR), 0) = 'O'"#;
    round_trip(&scratch, on_host, in_guest)
        .said(r#"both", which is kept. The guest's is "both.from-guest-2""#);
    let wanted = [
        ("alike", "guest"),
        ("both", "new"),
        ("both.from-guest", "old"),
        ("both.from-guest-2", "guest"),
        ("clash/inner", "host"),
        ("clash.from-guest", "guest"),
        ("made", "host"),
        ("made.from-guest", "guest"),
        ("mapped", "Old"),
    ];
    assert_eq!(names(&scratch).len(), wanted.len());
    wanted.iter().for_each(|(name, text)| {
        assert_eq!(scratch.read(&format!("work/{name}")), *text, "{name}")
    });
    assert_eq!(about(&scratch, "both.from-guest-2").mode() & 0o777, 0o600);
    assert!(about(&scratch, "mapped").mtime() > 1000);
}

#[test]
fn modes_and_times_follow_the_guest_but_private_stays_private() {
    let scratch = folder(&["written", "replaced", "marked", "dated", "shared"]);
    ["written", "replaced"].iter().for_each(|name| chmod(&scratch, name, 0o600));
    chmod(&scratch, "shared", 0o666);
    chmod(&scratch, "marked", 0o644);
    let in_guest = r#"put("written"), put("shared"), put("next"), rename("next", "replaced"), chmod("marked", 0744), creat("secret", 0600);
        utimes("dated", (struct timeval[]){{5}, {5}})"#;
    round_trip(&scratch, || _ = scratch.write("work/marked", "host"), in_guest);
    let modes = ["written", "replaced", "shared", "marked", "secret"]
        .map(|name| about(&scratch, name).mode() & 0o777);
    assert_eq!(modes, [0o600, 0o600, 0o666, 0o744, 0o600]);
    assert_eq!([scratch.read("work/replaced"), scratch.read("work/marked")], ["guest", "host"]);
    assert_eq!(about(&scratch, "dated").mtime(), 5);
}

#[test]
fn links_stay_links() {
    let scratch = folder(&["one", "lone"]);
    fs::hard_link(scratch.path("work/one"), scratch.path("work/two")).unwrap();
    fs::hard_link(scratch.path("work/one"), scratch.path("outside")).unwrap();
    let in_guest = r#"char b[9]; put("one"), write(1, b, read(open("two", 0), b, 9)), link("lone", "also"), put("a"), link("a", "b"), symlink("a", "c")"#;
    assert_eq!(round_trip(&scratch, || {}, in_guest).printed("guest").stderr, "");
    assert_eq!(scratch.read("outside"), "guest");
    for (first, second) in [("one", "two"), ("lone", "also"), ("a", "b")] {
        assert_eq!(about(&scratch, first).ino(), about(&scratch, second).ino());
    }
    assert!(about(&scratch, "c").is_symlink());
}

#[test]
fn nothing_is_deleted_and_that_is_said() {
    let scratch = folder(&["first", "second"]);
    let in_guest = r#"rename("first", "spare"), rename("second", "first"), put("first"), rename("spare", "third")"#;
    round_trip(&scratch, || {}, in_guest)
        .said("still has what the guest removed")
        .said("work/second");
    assert_eq!(
        ["first", "second", "third"].map(|name| scratch.read(&format!("work/{name}"))),
        ["guest", "old", "old"]
    );
}

#[test]
fn a_folder_that_the_host_made_a_symlink_is_not_followed() {
    let scratch = folder(&["inner/file"]);
    let on_host = || {
        fs::rename(scratch.path("work/inner"), scratch.path("elsewhere")).unwrap();
        symlink("../elsewhere", scratch.path("work/inner")).unwrap();
    };
    round_trip(&scratch, on_host, r#"put("inner/file")"#);
    assert_eq!(
        [scratch.read("elsewhere/file"), scratch.read("work/inner.from-guest/file")],
        ["old", "guest"]
    );
}

#[test]
fn the_guests_version_always_finds_a_name() {
    let long = "n".repeat(250);
    let scratch = folder(&["a", &long, "gone"]);
    let on_host = || {
        ["a", &long].iter().for_each(|name| _ = scratch.write(&format!("work/{name}"), "host"));
        fs::remove_file(scratch.path("work/gone")).unwrap();
    };
    let in_guest = format!(r#"put("a"), creat("a.from-guest", 0600), put("{long}"), put("gone")"#);
    round_trip(&scratch, on_host, &in_guest).said("gone\", but the guest changed it");
    for name in ["a.from-guest-2", &format!("{}.from-guest", &long[..244]), "gone"] {
        assert_eq!(scratch.read(&format!("work/{name}")), "guest");
    }
}

#[test]
fn a_read_only_folder_is_filled_and_stays_so() {
    let scratch = folder(&[]);
    let program = scratch.program(r#"mkdir("d", 0700), creat("d/f", 0600), chmod("d", 0500)"#);
    scratch.ringside(&["run", "--save", "d:work", "--save", "d/f:new/", &program]).succeeded();
    assert!(about(&scratch, "f").is_file() && scratch.path("new/f").is_file());
    assert_eq!(about(&scratch, ".").mode() & 0o777, 0o500);
    chmod(&scratch, ".", 0o700);
}

#[test]
fn a_file_that_the_guest_left_alone_never_replaces_a_host_edit() {
    let scratch = Scratch::with_disk(8);
    scratch.write("in/a", "old\n");
    scratch.ringside(&["shell", "--mount", "disk", "-c", "echo old > /mnt/a"]).succeeded();
    for (source, out) in [(["--mount", "disk"], "from-disk"), (["--file", "in:/mnt"], "from-file")]
    {
        let save = format!("/mnt:{out}");
        let shell = |line: &str| {
            scratch
                .ringside(&["shell", source[0], source[1], "--save", &save, "-c", line])
                .succeeded()
        };
        shell("true");
        scratch.write(&format!("{out}/a"), "edited\n");
        for _ in 0..2 {
            shell("cd /mnt && ln a b && mv b c && rm c").said("the host has its own version");
            assert_eq!(scratch.sh(&format!("cat {out}/*")).stdout, "edited\nold\n");
        }
        // So many other files push its inode out of the kernel's memory.
        shell("cd /mnt && echo new > a && sync && cd /tmp && touch $(seq 600) && sync");
        assert_eq!(scratch.read(&format!("{out}/a")), "new\n");
        shell("cd /mnt && echo moved > b && mv b a");
        assert_eq!(scratch.read(&format!("{out}/a")), "moved\n");
    }
}

#[test]
fn only_an_unedited_copy_from_an_earlier_save_is_brought_up_to_date() {
    let scratch = Scratch::with_disk(8);
    let export = |text: &str, out: &str| {
        scratch
            .ringside(&["run", "--icount", "--mount", "disk", "atomic-save", "fsync", text])
            .succeeded();
        scratch
            .ringside(&["run", "--mount", "disk", "--save", &format!("/mnt:{out}"), "write"])
            .succeeded();
    };
    export("one", "out");
    export("two", "out");
    let has_marks = rustix::fs::setxattr(
        scratch.path("disk"),
        "user.test",
        b"",
        rustix::fs::XattrFlags::empty(),
    )
    .is_ok();
    assert_eq!(
        scratch.read(if has_marks { "out/settings" } else { "out/settings.from-guest" }),
        "two"
    );
    scratch
        .sh("echo edited > out/settings && touch -t 200001010000 out/settings && cp -a out copy")
        .succeeded();
    export("three", "copy");
    assert_eq!(scratch.read("copy/settings"), "edited\n");

    // The mark is a stored format: XXH64 with seed 0, least significant byte first.
    let (earlier, mark) = (scratch.write("earlier/settings", "abc"), 0x44bc_2cf5_ad77_0999_u64);
    let flags = rustix::fs::XattrFlags::empty();
    if rustix::fs::setxattr(&earlier, "user.ringside.saved", &mark.to_le_bytes(), flags).is_ok() {
        export("four", "earlier");
        assert_eq!(scratch.read("earlier/settings"), "four");
    }
}
