//! Booting with no host attached.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{fs, thread};

use crate::support::*;

/// Returns what came out of the serial port, and how many bytes of the screen were lit.
fn boot(scratch: &Scratch, options: &[&str]) -> (String, usize) {
    let mut qemu = Command::new("qemu-system-x86_64")
        .args([
            "-nic",
            "none",
            "-display",
            "none",
            "-no-reboot",
            "-m",
            "256",
            "-serial",
            "mon:stdio",
        ])
        .args(options)
        .current_dir(scratch.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut keys, screen) = (qemu.stdin.take().unwrap(), qemu.stdout.take().unwrap());
    let (ended, has_ended) = std::sync::mpsc::channel();
    let reader = thread::spawn(move || {
        let lines = BufReader::new(screen)
            .split(b'\n')
            .map(|line| String::from_utf8_lossy(&line.unwrap()).into_owned() + "\n");
        lines
            .inspect(|line| _ = line.contains("That is all").then(|| ended.send(())))
            .collect::<String>()
    });
    if has_ended.recv_timeout(PATIENCE).is_ok() {
        keys.write_all(b"\x01cscreendump screen\nquit\n").unwrap();
        eventually("QEMU quits", || qemu.try_wait().unwrap().is_some());
    }
    _ = qemu.kill();
    qemu.wait().unwrap();
    (
        reader.join().unwrap(),
        fs::read(scratch.path("screen"))
            .unwrap_or_default()
            .iter()
            .filter(|byte| **byte == 0xd0)
            .count(),
    )
}

#[test]
fn both_kinds_of_disk_run_the_lessons() {
    let scratch = Scratch::new();
    scratch.ringside(&["image", "--bios", "bios.img", "--uefi", "uefi.img"]).succeeded();
    let places = [
        "/usr/share/ovmf/OVMF.fd",
        "/usr/share/edk2/ovmf/OVMF_CODE.fd",
        "/usr/share/edk2/x64/OVMF.4m.fd",
        "/opt/homebrew/share/qemu/edk2-x86_64-code.fd",
    ];
    let firmware = places.iter().find(|path| fs::exists(path).unwrap()).expect("OVMF is installed");
    let flash = format!("if=pflash,format=raw,readonly=on,file={firmware}");
    // QEMU's default CPU, qemu64, has neither SMAP nor XSAVE.
    let machines: [&[&str]; 2] = [
        &["-cpu", "qemu64", "-drive", "format=raw,file=bios.img"],
        &["-cpu", "max", "-drive", &flash, "-drive", "format=raw,if=virtio,file=uefi.img"],
    ];
    for options in machines {
        let (serial, lit) = boot(&scratch, options);
        for words in [
            "I run in ring 3",
            "address 1: errno 14",
            "divide by zero: killed by SIGFPE",
            "counted to",
            "main: the page holds 42",
            "That is all",
        ] {
            assert!(
                serial.contains(words) && !serial.contains("it killed"),
                "{words:?}, with {options:?}:\n{serial}"
            );
        }
        assert!(lit > 10_000, "the screen has no text");
    }
}
