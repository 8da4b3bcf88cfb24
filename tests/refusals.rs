//! What can't run says why, with the right status.

use std::fs;

use crate::support::*;

#[test]
fn a_file_that_cannot_run_is_named_for_what_it_is() {
    let scratch = Scratch::new();
    let good = fs::read(scratch.program("")).unwrap();
    let patched = |offset: usize, bytes: &[u8]| {
        [&good[..offset], bytes, &good[offset + bytes.len()..]].concat()
    };
    let files = [
        (good[..30].to_vec(), "truncated"),
        (good[..100].to_vec(), "truncated"),
        (good[..4200].to_vec(), "truncated"),
        (patched(4, &[1]), "32-bit"),
        (patched(18, &[243, 0]), "another CPU"),
        (patched(16, &[1, 0]), "object file"),
        (patched(54, &[9, 0]), "Exec format error"),
        (b"\xcf\xfa\xed\xfe\x0c\0\0\x01".to_vec(), "Mach-O"),
        (b"MZ\x90\0".to_vec(), "Windows"),
        (b"just words".to_vec(), "not a program"),
        (b"#!/bin/sh\r\necho\r\n".to_vec(), "CRLF"),
        (Vec::new(), "empty"),
    ];
    for (bytes, cause) in files {
        run(&["run", &scratch.write_executable("bad", bytes)]).exited(126).printed("").said(cause);
    }
    run(&["run", &scratch.write("unmarked", &good)]).exited(126).said("chmod +x");
    scratch.ringside(&["run", "./"]).exited(126).said("is a folder");
    scratch.ringside(&["run", "./missing"]).exited(127).said("no such file");
}

#[test]
fn a_compile_error_is_shown() {
    let scratch = Scratch::new();
    run(&["run", &scratch.write("bad.c", "int main(void) { return nonsense; }")])
        .exited(126)
        .said("nonsense")
        .said("did not compile");
    run(&["run", &scratch.write("bad.rs", "fn main() { nonsense }")])
        .exited(126)
        .said("nonsense")
        .said("did not compile");
}

#[test]
fn bad_options_are_our_own_failure() {
    let cases: [(&[&str], &str); 8] = [
        (&["--memory", "1"], "32..=3072"),
        (&["--env", "K"], "NAME=VALUE"),
        (&["--file", "missing"], "cannot read missing"),
        (&["--file", "odd:/proc/x"], "the kernel's"),
        (&["--save", "x"], "GUEST:HOST"),
        (&["--save", "x:no/such/place"], "there is no folder"),
        (&["--disk", "odd"], "512-byte sectors"),
        (&["--timeout", "soon"], "soon"),
    ];
    let scratch = Scratch::new();
    scratch.write("odd", "123");
    for (options, cause) in cases {
        scratch
            .ringside(&[&["run"], options, &["rings"]].concat())
            .exited(125)
            .printed("")
            .said(cause);
    }
}

#[test]
fn a_file_too_large_is_refused_with_the_memory_that_would_do() {
    let scratch = Scratch::new();
    fs::File::create(scratch.path("large")).unwrap().set_len(60 << 20).unwrap();
    let refused =
        scratch.ringside(&["run", "--memory", "64", "--file", "large", "rings"]).exited(125);
    let enough = refused.stderr.split("--memory ").nth(1).unwrap().split(' ').next().unwrap();
    scratch.ringside(&["run", "--memory", enough, "--file", "large", "rings"]).succeeded();
}

#[test]
fn trouble_with_qemu_is_explained() {
    let scratch = Scratch::new();
    let fake = |name: &str, version: &str, then: &str| {
        scratch.write_executable(name, format!("#!/bin/sh\n[ \"$1\" = --version ] && echo QEMU emulator version {version} && exit\n{then}\n"))
    };
    let troubles = [
        ("no-such-qemu".to_owned(), "is not installed. To install it:"),
        (fake("old", "4.2.1", "exec sleep 200"), "QEMU 4.2.1 is too old"),
        (fake("silent", "9.0.0", "exec sleep 200"), "stayed silent at boot"),
        (fake("broken", "9.0.0", "echo no such device >&2"), "no such device"),
    ];
    for (qemu, cause) in &troubles {
        finish(ringside(&["run", "rings"]).env("RINGSIDE_QEMU", qemu)).exited(125).said(cause);
    }
    finish(ringside(&["doctor"]).env("RINGSIDE_QEMU", &troubles[0].0))
        .exited(1)
        .said("MISSING QEMU")
        .said(troubles[0].1);
    run(&["doctor"]).succeeded().said("ok booting");
}
