//! All that the command knows of each machine: its registers, exceptions and instructions, and the words for
//! them. The rest of the command reads only what a trace says in every machine's terms, and asks here.

pub mod arm64;
mod detail;
pub mod x86_64;

use abi::trace::{CpuSetup, Entry, Event, Registers, Return, UserAccess};
use abi::{Arch, call::Kind, schedule};
use std::{collections::BTreeMap, env};

pub use detail::{Detail, Setting};

pub const ALL: [&Cpu; 2] = [&x86_64::CPU, &arm64::CPU];

/// Each machine fills one in, as a driver in C fills in a table of operations.
pub struct Cpu {
    pub arch: Arch,
    /// As `--arch` takes it, and as prose has it.
    pub option: &'static str,
    pub name: &'static str,
    pub tools: Tools,
    pub words: Words,
    pub linux: Linux,
    pub frames: Frames,

    /// An exception's or an interrupt's short name and long one; and its number, such as "vector 14".
    pub trap_name: fn(&Entry) -> (&'static str, &'static str),
    pub trap_number: fn(&Entry) -> String,
    /// What else the CPU said about it.
    pub trap_details: fn(&Entry) -> Option<String>,
    /// Is the program counter already past the instruction that did it?
    pub is_past: fn(&Entry) -> bool,
    /// Was a page fault about a page that is in the page table?
    pub is_page_present: fn(&Entry) -> bool,
    pub disassemble: fn(&Entry, u64) -> Option<String>,
    pub effects: fn(&schedule::Instruction) -> Effects,
    /// Which rule an instruction broke, for any exception but a page fault.
    pub cause: fn(&Entry) -> String,

    // What the CPU and the stubs do, for `--explain`.
    pub call_in: fn(Option<&CpuSetup>, &Entry) -> Vec<Line>,
    pub trap_in: fn(Option<&CpuSetup>, &Entry) -> Vec<Line>,
    pub way_back: fn(&Entry, &Return) -> Vec<Line>,
    pub copy: fn(UserAccess, String) -> Line,
    pub left_open: fn() -> Line,
    pub emulated: fn(&Entry) -> Line,

    /// In the order that the page lists them.
    pub registers: fn(&Registers) -> Vec<(&'static str, u64)>,
    /// The boxes of the page's picture of the two stacks, each with its class.
    pub stacks: fn(&Entry) -> Vec<(&'static str, String)>,

    // For the labs and the quiz. docs/own-labs.md lists the facts.
    pub detail: fn(&Entry, Option<&Return>, &Detail) -> Option<String>,
    pub register_named: fn(&str) -> Option<&'static str>,
    pub evidence: fn(&Entry, &Detail) -> Option<String>,
    /// The bytes are the kernel's ELF file.
    pub setting: fn(Option<&CpuSetup>, &[u8], &Setting) -> Option<String>,
    pub setup_evidence: fn(Option<&CpuSetup>) -> String,
    /// What a student's entry stub got wrong, given the run's events and any panic.
    pub diagnose: fn(&[&Event], Option<&CpuSetup>, &str) -> Option<String>,
}

pub struct Tools {
    /// Its folder in arch/src.
    pub folder: &'static str,
    /// Rust's names for it, for the bare machine, and for Linux on it.
    pub rust_name: &'static str,
    pub kernel_target: &'static str,
    pub program_target: &'static str,
    pub elf_machine: u16,
    /// Debian's packages of GCC for it, for C and for C++.
    pub cross_packages: [&'static str; 2],
    pub cross_debugger: &'static str,
    pub gdb_script: &'static str,
    /// What Linux needs on its command line, on this board.
    pub linux_options: &'static str,
}

pub struct Words {
    pub user_mode: &'static str,
    pub kernel_mode: &'static str,
    pub call: &'static str,
    pub way_back: &'static str,
    pub interrupts_off: &'static str,
    // The registers that have these jobs.
    pub number: &'static str,
    pub arguments: [&'static str; 6],
    pub result: &'static str,
    pub pc: &'static str,
    pub page_table: &'static str,
}

/// Where Linux's ABI differs.
pub struct Linux {
    /// Whether or not the kernel has the call.
    pub call_name: fn(u32) -> Option<&'static str>,
    pub is_call: fn(&str) -> bool,
    pub call_length: u64,
    pub user_end: u64,
    pub upper_half: u64,
    /// Where a signal frame keeps the mask, from the stack pointer of sigreturn.
    pub saved_mask: u64,
    /// Where `struct stat` has the mode and the device.
    pub stat_offsets: [usize; 2],
    pub epoll_event_size: usize,
    /// Which of clone's arguments is the child's id, and which the thread-local storage.
    pub clone_order: [usize; 2],
    /// The same flags, by the bits that strace/names.rs has for them.
    pub usual_bits: fn(Kind, u32) -> u32,
}

/// For finding a function's caller.
pub struct Frames {
    /// The stack pointer, the frame pointer and the return address, as debug information numbers them.
    pub numbers: [u16; 3],
    /// The frame pointer, and the return address if a register has it.
    pub registers: fn(&Entry) -> (u64, Option<u64>),
    /// At a function's first instruction.
    pub on_entry: FrameRule,
    /// From a function's code alone: the rule at each instruction, by its offset.
    pub from_code: fn(&[u8]) -> BTreeMap<usize, FrameRule>,
    /// If these bytes end in a direct call: how far from their end it goes.
    pub call_distance: fn([u8; 5]) -> Option<i64>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct FrameRule {
    /// The caller's stack pointer is `size` above the frame pointer, or else above the stack pointer.
    pub is_from_frame_pointer: bool,
    pub size: i64,
    /// From there. None is for one that is still in its register.
    pub return_at: Option<i64>,
    pub frame_pointer_at: Option<i64>,
}

/// What an instruction is about to do.
pub struct Effects {
    pub pc: u64,
    pub sp: u64,
    /// A system call.
    pub is_call: bool,
    pub accesses: Vec<MemoryAccess>,
    /// It may make progress that shows in no general register: in a vector register, or straight in memory.
    pub has_hidden_state: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryAccess {
    pub address: u64,
    pub size: u64,
    pub is_write: bool,
}

pub enum Line {
    Cpu(String),
    /// With a file, a space, and the item in it that does this.
    Kernel(String, String),
}

pub fn named(arch: Arch) -> &'static Cpu {
    match arch {
        Arch::X86_64 => &x86_64::CPU,
        Arch::Arm64 => &arm64::CPU,
    }
}

pub fn of(entry: &Entry) -> &'static Cpu {
    match entry.registers {
        Registers::X86_64(_) => &x86_64::CPU,
        Registers::Arm64(_) => &arm64::CPU,
    }
}

/// The machine that this command is running on, if that is Linux.
pub fn host() -> Option<&'static Cpu> {
    ALL.into_iter().find(|cpu| cpu.is_host())
}

impl Cpu {
    /// Can the host's own programs run on it?
    pub fn is_host(&self) -> bool {
        (env::consts::OS, env::consts::ARCH) == ("linux", self.tools.rust_name)
    }

    /// `place` is a file in its folder, and an item in that.
    pub fn source(&self, place: &str) -> String {
        format!("arch/src/{}/{place}", self.tools.folder)
    }
}

pub fn trap_name(entry: &Entry) -> (&'static str, &'static str) {
    (of(entry).trap_name)(entry)
}

pub fn changed_registers(entry: &Entry, back: &Return) -> Vec<&'static str> {
    let registers = of(entry).registers;
    let pairs = registers(&entry.registers).into_iter().zip(registers(&back.registers));
    pairs.filter(|(before, after)| before != after).map(|((name, _), _)| name).collect()
}

/// A word in the register of a first argument is how a program reports when it can't make system calls.
pub fn verdict(entry: &Entry) -> Option<String> {
    let (registers, first) =
        ((of(entry).registers)(&entry.registers), of(entry).words.arguments[0]);
    let (_, value) = registers.iter().find(|(name, _)| name.eq_ignore_ascii_case(first))?;
    let word = str::from_utf8(&value.to_le_bytes()).ok()?.trim_end_matches('\0').to_owned();
    let is_word =
        word.len() > 1 && word.chars().all(|letter| letter.is_ascii_graphic() || letter == ' ');
    is_word.then_some(word)
}

pub fn yes_no(is_so: bool) -> String {
    if is_so { "yes" } else { "no" }.into()
}
