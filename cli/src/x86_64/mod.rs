//! All that the command knows of x86-64: its registers, exceptions and instructions, and the words for
//! them. The rest of the command reads only what a trace says in every machine's terms.

pub mod cause;
pub mod facts;
pub mod setup;
pub mod story;
pub mod stub;
pub mod traps;

use abi::trace::{CpuSetup, Entry, Registers, Return};
use abi::x86_64::{self, TrapFrame};
use syscalls::x86_64::Sysno;

/// Rust's names for the bare machine, and for Linux on it.
pub const KERNEL_TARGET: &str = "x86_64-unknown-none";
pub const PROGRAM_TARGET: &str = "x86_64-unknown-linux-musl";
pub const CROSS_COMPILER: &str = "zig cc -target x86_64-linux-musl";
pub const CROSS_DEBUGGER: &str = "x86_64-elf-gdb";
pub const ELF_MACHINE: u16 = goblin::elf::header::EM_X86_64;
pub const HOST_IS_X86_LINUX: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

pub const GDB_SCRIPT: &str = concat!(include_str!("commands.gdb"), include_str!("start.gdb"));
pub const PAGE_SCRIPT: &str = include_str!("registers.js");

// The registers that have these jobs.
pub const NUMBER: &str = "RAX";
pub const ARGUMENTS: [&str; 6] = ["RDI", "RSI", "RDX", "R10", "R8", "R9"];
pub const RESULT: &str = "RAX";
pub const PC: &str = "RIP";
pub const PAGE_TABLE: &str = "CR3";

pub const CALL_LENGTH: u64 = 2;
pub const USER_END: u64 = 0x7fff_ffff_f000;
pub const UPPER_HALF: u64 = 0xffff_8000_0000_0000;
/// Where a signal frame keeps the mask, from the stack pointer of sigreturn.
pub const SAVED_MASK: u64 = 296;

/// Linux's, whether or not the kernel has the call.
pub fn call_name(number: u32) -> Option<&'static str> {
    Sysno::new(number as usize).map(|call| call.name())
}

pub fn is_call(name: &str) -> bool {
    name.parse::<Sysno>().is_ok()
}

fn state(registers: &Registers) -> &x86_64::Registers {
    let Registers::X86_64(state) = registers;
    state
}

fn frame(entry: &Entry) -> &TrapFrame {
    &state(&entry.registers).frame
}

/// All zeros if the kernel never got as far as saying.
fn cpu(setup: Option<&CpuSetup>) -> x86_64::CpuSetup {
    setup.map(|CpuSetup::X86_64(cpu)| cpu.clone()).unwrap_or_default()
}

/// CS in the program, and in the kernel.
pub fn code_segments(entry: &Entry) -> (u64, u64) {
    (frame(entry).cs, state(&entry.registers).kernel_cs as u64)
}

/// In the frame's order.
#[rustfmt::skip]
fn by_name(f: &TrapFrame) -> [(&'static str, u64); 22] {
    [
        ("r15", f.r15), ("r14", f.r14), ("r13", f.r13), ("r12", f.r12), ("r11", f.r11), ("r10", f.r10),
        ("r9", f.r9), ("r8", f.r8), ("rbp", f.rbp), ("rdi", f.rdi), ("rsi", f.rsi), ("rdx", f.rdx),
        ("rcx", f.rcx), ("rbx", f.rbx), ("rax", f.rax), ("vector", f.vector), ("error_code", f.error_code),
        ("rip", f.rip), ("cs", f.cs), ("rflags", f.rflags), ("rsp", f.rsp), ("ss", f.ss),
    ]
}

pub fn changed_registers(entry: &Entry, back: &Return) -> Vec<&'static str> {
    let pairs = by_name(frame(entry)).into_iter().zip(by_name(&state(&back.registers).frame));
    pairs.filter(|(before, after)| before != after).map(|((name, _), _)| name).collect()
}

/// In hex, and in the order of REGISTERS in registers.js.
pub fn for_page(registers: &Registers) -> String {
    let f = &state(registers).frame;
    let values = [
        f.rax, f.rdi, f.rsi, f.rdx, f.r10, f.r8, f.r9, f.rcx, f.r11, f.rip, f.rsp, f.rflags, f.cs,
        f.ss, f.rbx, f.rbp, f.r12, f.r13, f.r14, f.r15,
    ];
    values.map(|value| format!("{value:x}")).join(" ")
}
