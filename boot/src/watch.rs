//! Watches the CPU from outside the guest, so that a grader need not take the kernel's word for what a
//! program did. QEMU writes a log that the guest can't write to, and the guest can't tell that it does.

use abi::Arch;
use std::path::{Path, PathBuf};
use std::{fs, ops::Range, process::Command};

/// Room for about 50,000 sightings. A guest that makes more is taken to be in an endless loop.
const LARGEST_LOG: u64 = 64 << 20;

/// QEMU has one filter for its log, so a run can have only one of these.
#[derive(Clone)]
pub enum Watch {
    /// The registers, whenever the CPU comes to one of these by an indirect jump, or for the first time.
    Arrivals(Vec<u64>),
    /// The instructions in this range, as QEMU reads them in order to run them.
    Code(Range<u64>),
}

/// The CPU was at a watched address, in user mode.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub pc: u64,
    /// The registers that hold a function's first four arguments.
    pub arguments: [u64; 4],
    /// CR3. It is 0 on ARM64.
    pub page_table: u64,
}

#[derive(Clone)]
pub(crate) struct Log {
    path: PathBuf,
    arch: Arch,
}

impl Log {
    pub fn in_folder(folder: &Path, arch: Arch) -> Log {
        Log { path: folder.join("sightings"), arch }
    }

    pub fn ask_for(&self, watch: &Watch, qemu: &mut Command) {
        let (what, ranges): (&str, Vec<String>) = match watch {
            Watch::Arrivals(addresses) => {
                ("cpu", addresses.iter().map(|at| format!("{at:#x}+1")).collect())
            }
            Watch::Code(range) => {
                ("in_asm", vec![format!("{:#x}..{:#x}", range.start, range.end - 1)])
            }
        };
        qemu.args(["-d", what, "-dfilter", &ranges.join(","), "-D"]).arg(&self.path);
    }

    pub fn is_too_long(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|about| about.len() > LARGEST_LOG)
    }

    /// All so far, in order.
    pub fn sightings(&self) -> Vec<Sighting> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let (first_register, parse): (&str, fn(&str) -> Option<Sighting>) = match self.arch {
            Arch::X86_64 => ("RAX=", on_x86_64),
            Arch::Arm64 => (" PC=", on_arm64),
        };
        text.split(first_register).skip(1).filter_map(parse).collect()
    }

    /// Pieces of code, each with its address.
    pub fn code(&self) -> Vec<(u64, Vec<u8>)> {
        code_in(&fs::read_to_string(&self.path).unwrap_or_default())
    }
}

/// A line is such as `0x00404000:  48 89 e7    movq %rsp, %rdi`, or on ARM64 has one word for the bytes. A
/// QEMU that has no disassembler gives the address, and then lines such as `OBJD-T: 4889e7`.
fn code_in(log: &str) -> Vec<(u64, Vec<u8>)> {
    let bytes_of = |digits: &str| -> Option<Vec<u8>> {
        (0..digits.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok())
            .collect()
    };
    let mut pieces: Vec<(u64, Vec<u8>)> = Vec::new();
    for (label, rest) in log.lines().filter_map(|line| line.split_once(": ")) {
        let mut words = rest.trim_start().split("  ").next().unwrap_or_default().split(' ');
        if let Some(Ok(address)) =
            label.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16))
        {
            let little_endian = |word: &str| Some(bytes_of(word)?.into_iter().rev());
            pieces.push((address, words.map_while(little_endian).flatten().collect()));
        } else if let ("OBJD-T", Some((_, bytes))) = (label, pieces.last_mut()) {
            bytes.extend(words.next().and_then(bytes_of).unwrap_or_default());
        }
    }
    pieces
}

fn on_x86_64(dump: &str) -> Option<Sighting> {
    let [rdi, rsi, rdx, rcx] = ["RDI=", "RSI=", "RDX=", "RCX="].map(|name| register(dump, name));
    let (pc, page_table) = (register(dump, "RIP=")?, register(dump, "CR3=")?);
    (register(dump, "CPL=")? == 3).then_some(Sighting {
        pc,
        arguments: [rdi?, rsi?, rdx?, rcx?],
        page_table,
    })
}

fn on_arm64(dump: &str) -> Option<Sighting> {
    let [x0, x1, x2, x3] = ["X00=", "X01=", "X02=", "X03="].map(|name| register(dump, name));
    let pc = register(dump, "")?;
    dump.contains(" EL0t").then_some(Sighting {
        pc,
        arguments: [x0?, x1?, x2?, x3?],
        page_table: 0,
    })
}

/// QEMU prints each as its name, `=`, and a number in hexadecimal.
pub(crate) fn register(dump: &str, name: &str) -> Option<u64> {
    let (_, rest) = dump.split_once(name)?;
    u64::from_str_radix(rest.split_whitespace().next()?, 16).ok()
}

#[test]
fn code_is_read_in_each_form_that_qemu_prints() {
    let log = "IN: \n0x00404000:  48 01 e7                 addq     %rsp, %rdi\n0x00404008:  ff\n\n0x00414784:  d2800020  movz     x0, #0x1\n0x00500000:  \nOBJD-T: 4889\nOBJD-T: e7\n";
    let wanted = [
        (0x40_4000, &[0x48, 1, 0xe7][..]),
        (0x40_4008, &[0xff]),
        (0x41_4784, &[0x20, 0, 0x80, 0xd2]),
        (0x50_0000, &[0x48, 0x89, 0xe7]),
    ];
    assert_eq!(code_in(log), wanted.map(|(address, bytes)| (address, bytes.to_vec())));
}
