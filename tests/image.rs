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
    // The boot loader reads nearly all of it before anything is shown.
    assert!(fs::metadata(scratch.path("bios.img")).unwrap().len() < 8 << 20);
    let places = [
        "/usr/share/ovmf/OVMF.fd",
        "/usr/share/edk2/ovmf/OVMF_CODE.fd",
        "/usr/share/edk2/x64/OVMF.4m.fd",
        "/opt/homebrew/share/qemu/edk2-x86_64-code.fd",
    ];
    let firmware = places.iter().find(|path| fs::exists(path).unwrap()).expect("OVMF is installed");
    let flash = format!("if=pflash,format=raw,readonly=on,file={firmware}");
    // QEMU's default CPU, qemu64, has neither SMAP nor XSAVE.
    // The disks are virtio, because the BIOS reads an IDE disk three times as slowly.
    let machines: [&[&str]; 2] = [
        &["-cpu", "qemu64", "-drive", "format=raw,if=virtio,file=bios.img"],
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

/// It shows all that the boot loader hands over. It is position-independent, as most such kernels are.
const NOSY_KERNEL: &str = r#"
#![no_std]
#![no_main]
mod console;
mod power;
use bootloader_api::{BootInfo, BootloaderConfig, config::Mapping};
const CONFIG: BootloaderConfig = {
    let mut config = BootloaderConfig::new_default();
    config.mappings.physical_memory = Some(Mapping::Dynamic);
    config.mappings.page_table_recursive = Some(Mapping::Dynamic);
    config
};
bootloader_api::entry_point!(main, config = &CONFIG);
fn main(boot: &'static mut BootInfo) -> ! {
    console::init();
    let rsdp = boot.rsdp_addr.into_option().unwrap() + boot.physical_memory_offset.into_option().unwrap();
    println!("{:?} {:?}", str::from_utf8(unsafe { &*(rsdp as *const [u8; 8]) }), boot.api_version);
    println!("{:?} {:?} {:?}", boot.framebuffer.as_ref().map(|it| it.info()), boot.tls_template, boot.recursive_index);
    println!("{:x?}", [boot.kernel_image_offset, boot.kernel_len, boot.kernel_stack_bottom, boot.kernel_stack_len]);
    println!("{:x?} {:x?} {}", boot.physical_memory_offset, boot.ramdisk_addr, boot.ramdisk_len);
    boot.framebuffer.as_mut().unwrap().buffer_mut().fill(1);
    unsafe { core::arch::asm!("int3") };
    power::off(power::SUCCESS)
}
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { power::off(power::FAILURE) }
"#;

#[test]
fn the_bootloader_crate_and_our_own_loader_agree() {
    let scratch = Scratch::new();
    scratch.ringside(&["image", "--bios", "unused.img"]).succeeded();
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map_or(std::env::home_dir().unwrap().join(".cache"), Into::into);
    let make_disk = |kernel: &str| {
        let maker = cache.join("ringside/image-maker/target/debug/maker");
        finish(
            Command::new(maker)
                .args(["bios", kernel, "ramdisk", "disk"])
                .current_dir(scratch.path("")),
        )
        .succeeded();
    };
    scratch.compile(compilers()[0], &project("examples/hello.c"), &["-static"]);
    scratch.sh("mv hello-* hello && tar -b1 --format=ustar -cf ramdisk hello").succeeded();

    // The small kernel needs nothing of ours, nor a CPU with SMAP.
    make_disk(crate::boot::small_kernel());
    let plain = "timeout 200 qemu-system-x86_64 -nic none -display none -serial stdio -device isa-debug-exit,iobase=0xf4";
    scratch
        .sh(&format!("{plain} -drive format=raw,file=disk </dev/null"))
        .exited(0x10 * 2 + 1)
        .said("hello from user mode");

    scratch.ringside(&["lab", "start", "ring3", "nosy", "--chapter", "2"]).succeeded();
    scratch.write("nosy/src/main.rs", NOSY_KERNEL);
    fs::remove_dir_all(scratch.path("nosy/.cargo")).unwrap();
    let ours = finish(
        scratch
            .command(&["boot", "--timeout", "200", "--program", "hello", "nosy"])
            .env_remove("CARGO_TARGET_DIR"),
    );
    make_disk("nosy/target/x86_64-unknown-none/debug/ring3");
    let theirs = scratch.ringside(&["boot", "--timeout", "200", "disk"]);
    assert_same_lines(&ours.stdout, &theirs.stdout, "what the kernel was given");
    for ran in [ours, theirs] {
        ran.exited(125).said("RSD PTR").said("src/main.rs:22").said("there is no IDT");
    }
}
