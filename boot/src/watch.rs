//! Watches the CPU from outside the guest, so that a grader need not take the kernel's word for what a
//! program did. QEMU writes the registers to a log each time it arrives at a watched address by an indirect
//! jump, or for the first time. The guest can't write to that log, and its run is just the same.

use abi::Arch;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

/// Room for about 50,000 sightings. A guest that makes more is taken to be in an endless loop.
const LARGEST_LOG: u64 = 64 << 20;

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

    pub fn ask_for(&self, addresses: &[u64], qemu: &mut Command) {
        let ranges: Vec<String> =
            addresses.iter().map(|address| format!("{address:#x}+1")).collect();
        qemu.args(["-d", "cpu", "-dfilter", &ranges.join(","), "-D"]).arg(&self.path);
    }

    pub fn is_too_long(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|about| about.len() > LARGEST_LOG)
    }

    /// All so far, in order.
    pub fn read(&self) -> Vec<Sighting> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let (first_register, parse): (&str, fn(&str) -> Option<Sighting>) = match self.arch {
            Arch::X86_64 => ("RAX=", on_x86_64),
            Arch::Arm64 => (" PC=", on_arm64),
        };
        text.split(first_register).skip(1).filter_map(parse).collect()
    }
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
