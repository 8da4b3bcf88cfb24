//! `ringside boot`, with kernels that know nothing of ringside.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use crate::support::*;

const MISTAKES: &str = include_str!("bring-up/mistakes.md");

fn first_kernel(scratch: &Scratch, flags: &[&str]) -> String {
    let link = "-Wl,-Ttext-segment=0x100000,--build-id=none,-e,start,-z,noexecstack";
    let flags = [&["-g", "-nostdlib", "-static", "-no-pie", link], flags].concat();
    scratch.compile("gcc", &project("tests/bring-up/kernel.S"), &flags)
}

fn boot(words: &[&str]) -> Ran {
    run(&[&["boot", "--timeout", "200"], words].concat())
}

/// It is built once, since cargo would make the tests wait for each other.
pub fn small_kernel() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let target = format!("{}/ring3", env!("CARGO_TARGET_TMPDIR"));
        let mut command =
            ringside(&["boot", "--timeout", "200", project("examples/ring3").to_str().unwrap()]);
        finish(command.env("CARGO_TARGET_DIR", &target)).succeeded().said("no programs are left");
        format!("{target}/x86_64-unknown-none/debug/ring3")
    })
}

fn each_mistake_is_named(wanted: &[&str]) {
    if !ON_X86_LINUX {
        return;
    }
    let rows = MISTAKES.lines().skip_while(|line| !line.starts_with("|---")).skip(1);
    for row in rows.map(|row| row.split('|').map(str::trim).collect::<Vec<&str>>()) {
        let (name, ending, words) = (row[1], row[2], row[3]);
        let status = match ending {
            "success" => 0,
            "failure" => 1,
            "stuck" | "timeout" => 124,
            "triple fault" => 125,
            _ => panic!("{name} has no such ending"),
        };
        if wanted.contains(&ending) {
            println!("{name}");
            let scratch = Scratch::new();
            let kernel = first_kernel(&scratch, &[&format!("-D{name}")]);
            // A busy host may not have got the kernel as far as its mistake in the first time limit.
            let limits = if ending == "timeout" { ["1", "20"] } else { ["200", "200"] };
            let mut ran = run(&["boot", "--timeout", limits[0], &kernel]);
            if !ran.has_said(words) {
                ran = run(&["boot", "--timeout", limits[1], &kernel]);
            }
            let ran = ran.exited(status).said(words);
            // After a jump to nowhere there is no instruction to show, and so no line.
            assert_eq!(ran.has_said("kernel.S:"), ran.has_said(": `"), "{ran:?}");
            assert!(!ran.has_said("can't tell"), "{ran:?}");
        }
    }
}

#[test]
fn each_triple_fault_is_given_its_cause() {
    each_mistake_is_named(&["triple fault"]);
}

#[test]
fn each_hang_is_given_its_cause() {
    each_mistake_is_named(&["stuck", "timeout"]);
}

#[test]
fn a_handled_fault_is_explained_and_what_only_qemu_accepts_gets_a_warning() {
    each_mistake_is_named(&["failure", "success"]);
}

#[test]
fn a_correct_kernel_gets_no_word_from_us() {
    let scratch = Scratch::new();
    for flags in ["-DRIGHT", "-DAPIC_TIMER"].iter().filter(|_| ON_X86_LINUX) {
        let ran = boot(&[&first_kernel(&scratch, &[flags])]).succeeded().printed("ok\n");
        assert_eq!(ran.stderr, "");
    }
}

#[test]
fn the_demo_shows_each_kind_of_crossing() {
    let ran = boot(&[small_kernel()]).succeeded();
    assert_eq!(ran.stderr, "");
    let ran = ran
        .said("hello from ring 3")
        .said("returned -38 (ENOSYS)")
        .said("returned -14 (EFAULT)")
        .said("general protection fault (vector 13) in ring 3")
        .said("page fault (vector 14) in ring 3");
    assert!(ran.stdout.find("pong:").unwrap() < ran.stdout.find("ping exited").unwrap(), "{ran:?}");
}

#[test]
fn a_c_program_prints_what_it_prints_on_linux() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "my program.c",
        "#include <stdio.h>\n__thread int own = 7; static char big[1 << 20];
        int main(int argc, char **argv) { for (int i = 0; i < 3000; i++) printf(\"%d %g %d\\n\", i, i / 3.0, own++ + big[i * 300]); return argc + 2; }",
    );
    let program = scratch.compile(compilers()[0], Path::new(&source), &["-static"]);
    for file in [&source, &program] {
        let ran =
            boot(&["--program", file, small_kernel()]).succeeded().said("exited with status 3");
        let own: Vec<&str> =
            ran.stdout.lines().filter(|line| !line.starts_with("[kernel]")).collect();
        assert_eq!(own.len(), 3000);
        if ON_X86_LINUX {
            assert_eq!(own, scratch.on_host(&[&program]).stdout.lines().collect::<Vec<&str>>());
        }
    }
}

/// Random code, random calls and damaged ELF files. Each program must end, or be ended, with the kernel alive.
#[test]
fn no_program_crashes_the_small_kernel() {
    let scratch = Scratch::new();
    let elf =
        fs::read(scratch.compile(compilers()[0], &project("examples/hello.c"), &["-static", "-s"]))
            .unwrap();
    let mut random = fastrand::Rng::with_seed(24);
    let awkward = [
        0,
        1,
        2,
        0x1002,
        0x5413,
        0x40_0000,
        0x7fff_ffff_e000,
        0x7fff_ffff_efff,
        1 << 47,
        1 << 63,
        u64::MAX,
    ];
    for round in 0..12 {
        let mut words: Vec<String> = Vec::new();
        for index in 0..17 {
            let mut bytes: Vec<u8> = Vec::new();
            if round % 3 == 0 {
                bytes.clone_from(&elf);
                let at = 8 * random.usize(2..60);
                bytes[at..at + 8].copy_from_slice(&random.choice(awkward).unwrap().to_le_bytes());
                bytes.truncate(if index % 4 == 0 { random.usize(..300) } else { usize::MAX });
            } else if round % 3 == 1 {
                // `mov` of a constant into RDI, RSI, RDX, RSP and RAX, and then one of the two kinds of call.
                for _ in 0..40 {
                    for register in [0xbf, 0xbe, 0xba, 0xbc] {
                        bytes.extend(
                            [0x48, register]
                                .into_iter()
                                .chain(random.choice(awkward).unwrap().to_le_bytes()),
                        );
                    }
                    bytes.extend([
                        0xb8,
                        random.choice([1, 16, 20, 39, 63, 158, 218, 255]).unwrap(),
                        0,
                        0,
                        0,
                    ]);
                    bytes.extend(if random.bool() { [0x0f, 0x05] } else { [0xcd, 0x80] });
                }
            } else {
                // With no jump, so that it can't loop.
                let is_jump = |byte: &u8| matches!(byte, 0x70..=0x8f | 0xe0..=0xe3 | 0xe8..=0xeb | 0xc2 | 0xc3 | 0xff);
                bytes.extend(
                    std::iter::repeat_with(|| random.u8(..))
                        .filter(|byte| !is_jump(byte))
                        .take(200),
                );
            }
            words.extend(["--program".into(), scratch.write(&format!("p{index}"), bytes)]);
        }
        words.push(small_kernel().into());
        boot(&words.iter().map(String::as_str).collect::<Vec<&str>>())
            .succeeded()
            .said("no programs are left");
    }
}

#[test]
fn a_trace_has_each_change_of_ring_in_order_with_the_output() {
    let (crash, kernel) = (project("examples/crash.c"), small_kernel());
    let line = format!(
        "'{RINGSIDE}' boot --timeout 200 --trace --program '{}' '{kernel}' 2>&1",
        crash.display()
    );
    let mut rest = &*finish(Command::new("sh").args(["-c", &line])).succeeded().stdout.leak();
    let rings: Vec<&str> =
        rest.lines().filter_map(|line| line.strip_prefix("ring ")?.get(..6)).collect();
    assert!(rings.chunks(2).all(|pair| pair == ["0 -> 3", "3 -> 0"]), "{rest}");
    for words in [
        "`iretq` to",
        "`syscall` at",
        "RAX 20,",
        "about to crash",
        "`sysretq` to",
        "#PF",
        "crash.c:4",
        "null pointer",
        "was killed",
    ] {
        rest = rest.split_once(words).unwrap_or_else(|| panic!("{words} is not in {rest}")).1;
    }
}

#[test]
fn gdb_goes_from_crossing_to_crossing() {
    let commands = ["crossing", "pagewalk 0x400000", "crossing", "crossing", "ring"];
    let words: Vec<&str> = commands.iter().flat_map(|command| ["--ex", command]).collect();
    boot(&[&["--debug"], &words[..], &[small_kernel()]].concat())
        .succeeded()
        .said("ring3::kernel_main")
        .said("return to user mode ring 3: CS 0x23, RIP 0x400000")
        .said("user 1, writable 0, executable 1 0x400000 is at physical")
        .said("system call 1, from 0x400021 ring 0")
        .said("<syscall_entry>")
        .said("hello from ring 3");
}

/// A boot sector with this 16-bit code.
fn disk(scratch: &Scratch, code: &[u8]) -> String {
    let mut sector = code.to_vec();
    sector.resize(510, 0);
    sector.extend([0x55, 0xaa]);
    scratch.write("my, disk.img", sector)
}

#[test]
fn a_disk_has_the_serial_port_the_exit_port_and_a_screen() {
    let scratch = Scratch::new();
    // Sends "A", writes a value to the exit port, and sends "B" for ever.
    let code = |value: u8| {
        [0xba, 0xf8, 0x03, 0xb0, b'A', 0xee, 0xb0, value, 0xe6, 0xf4, 0xb0, b'B', 0xee, 0xeb, 0xfd]
    };
    boot(&[&disk(&scratch, &code(0x10))]).succeeded().printed("A");
    boot(&[&disk(&scratch, &code(3))]).exited(1).printed("A").said("wrote 0x3 to port 0xf4");
    // Waits for a byte, sends it back, and ends.
    let echo = [
        0xba, 0xfd, 0x03, 0xec, 0xa8, 1, 0x74, 0xfb, 0xb2, 0xf8, 0xec, 0xee, 0xb0, 0x10, 0xe6, 0xf4,
    ];
    finish_with_input(&mut ringside(&["boot", &disk(&scratch, &echo)]), "x")
        .succeeded()
        .printed("x");
    // Sleeps until ten interrupts have come, with the BIOS's timer, and ends.
    boot(&[&disk(&scratch, &[0xb9, 10, 0, 0xfb, 0xf4, 0xe2, 0xfd, 0xb0, 0x10, 0xe6, 0xf4])])
        .succeeded();
    // Has the BIOS show "Z", and halts.
    let shown = disk(&scratch, &[0xb8, b'Z', 0x0e, 0xcd, 0x10, 0xfa, 0xf4]);
    boot(&[&shown])
        .exited(124)
        .said("`hlt` with interrupts off")
        .said("The screen has:")
        .said("... Z");
    boot(&["--program", &shown, &shown]).exited(125).said("can't add to a disk image");
    run(&["boot", "--timeout", "1", &disk(&scratch, &[0xeb, 0xfe])])
        .exited(124)
        .said("the time ran out");
}

#[test]
fn the_output_is_whole_however_late_it_is_read() {
    // Sends each of the 256 bytes 1024 times, and never asks whether the port is ready. Then it writes 0x10 to
    // the exit port. After that it sends 0x11 to both ports for ever, which must change nothing.
    let code = [
        &[0xba, 0xf8, 0x03, 0x31, 0xc0, 0x66, 0xb9, 0, 0, 4, 0][..],
        &[0xee, 0x40, 0x67, 0xe2, 0xfb],
        &[0xb0, 0x10, 0xe6, 0xf4, 0xb0, 0x11, 0xee, 0xeb, 0xf9],
    ];
    let scratch = Scratch::new();
    let disk = disk(&scratch, &code.concat());
    let mut child = start_with_pipes(&mut ringside(&["boot", "--timeout", "200", &disk]));
    let mut first = [0xff];
    child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    // Meanwhile QEMU fills its pipe.
    let script = format!("kill -STOP {0}; sleep 2; kill -CONT {0}", child.id());
    finish(Command::new("sh").args(["-c", &script])).succeeded();

    let ran = child.wait_with_output().unwrap();
    assert!(ran.status.success());
    assert_eq!(1 + ran.stdout.len(), 256 * 1024);
    assert!(first.iter().chain(&ran.stdout).zip((0..=255).cycle()).all(|(a, b)| *a == b));
}

#[test]
fn a_disks_kernel_is_found_among_its_other_files() {
    if !ON_X86_LINUX {
        return;
    }
    // The boot sector only halts, but gdb gets the symbols. GRUB's disks have unlinked objects before the kernel.
    let scratch = Scratch::new();
    let mut image = fs::read(disk(&scratch, &[0xfa, 0xf4])).unwrap();
    let object = scratch.compile("gcc", &project("examples/hello.c"), &["-c"]);
    for file in [object, first_kernel(&scratch, &[])] {
        image.extend(fs::read(file).unwrap());
        image.resize(image.len().next_multiple_of(512), 0);
    }
    boot(&["--debug", "--ex", "info line start", &scratch.write("disk", image)]).said("kernel.S");
}

#[test]
fn a_file_that_is_no_kernel_gets_one_line() {
    let scratch = Scratch::new();
    let kernel = fs::read(small_kernel()).unwrap();
    let cases = [
        (scratch.write("empty", ""), "it is not a kernel"),
        (scratch.write("notes.txt", "hello"), "it is not a kernel"),
        (scratch.write("short", &kernel[..kernel.len() / 2]), "damaged or incomplete"),
        (scratch.program("puts(\"\")"), "not a kernel that can be loaded"),
        (scratch.path("").display().to_string(), "no Cargo.toml and no Makefile"),
        ("/dev/zero".into(), "not a regular file"),
    ];
    for (file, words) in cases {
        let ran = boot(&[&file]).exited(126).said(words);
        assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
    }
    boot(&["nothing"]).exited(127);
    boot(&["--program", &scratch.write("x.s", "\nnonsense"), small_kernel()])
        .exited(126)
        .said("x.s:2");
    boot(&["--program", &scratch.write("x.s", "call puts"), small_kernel()])
        .exited(126)
        .said("not linked");
}
