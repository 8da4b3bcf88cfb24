//! x86-64.

mod cause;
mod effects;
mod facts;
mod frames;
pub mod setup;
mod story;
mod stub;
pub mod traps;

use abi::Arch;
use abi::trace::{CpuSetup, Entry, Registers};
use abi::x86_64::{self, TrapFrame};
use syscalls::x86_64::Sysno;

use super::{Cpu, Linux, Tools, Words};

pub const GDB_SCRIPT_FOR_ANY_KERNEL: &str =
    concat!(include_str!("ring.gdb"), include_str!("any_kernel.gdb"));

pub static CPU: Cpu = Cpu {
    arch: Arch::X86_64,
    option: "x86-64",
    name: "x86-64",
    tools: Tools {
        folder: "x86_64",
        rust_name: "x86_64",
        kernel_target: "x86_64-unknown-none",
        program_target: "x86_64-unknown-linux-musl",
        elf_machine: goblin::elf::header::EM_X86_64,
        cross_packages: ["gcc-x86-64-linux-gnu libc6-dev-amd64-cross", "g++-x86-64-linux-gnu"],
        cross_debugger: "x86_64-elf-gdb",
        gdb_script: concat!(
            include_str!("ring.gdb"),
            include_str!("commands.gdb"),
            include_str!("start.gdb"),
            include_str!("../to_main.gdb")
        ),
        linux_options: "console=ttyS0 tsc=reliable",
    },
    words: Words {
        user_mode: "ring 3",
        kernel_mode: "ring 0",
        call: "syscall",
        way_back: "sysretq",
        interrupts_off: "cli",
        number: "RAX",
        arguments: ["RDI", "RSI", "RDX", "R10", "R8", "R9"],
        result: "RAX",
        pc: "RIP",
        page_table: "CR3",
    },
    linux: Linux {
        call_name: |number| Sysno::new(number as usize).map(|call| call.name()),
        is_call: |name| name.parse::<Sysno>().is_ok(),
        call_length: 2,
        user_end: 0x7fff_ffff_f000,
        upper_half: 0xffff_8000_0000_0000,
        saved_mask: 296,
        stat_offsets: [24, 40],
        epoll_event_size: 12,
        clone_order: [3, 4],
        usual_bits: |_, value| value,
    },
    frames: frames::FRAMES,
    trap_name: traps::name,
    trap_number: |entry| format!("vector {}", frame(entry).vector),
    trap_details: traps::error_code,
    is_past: traps::is_trap,
    is_page_present: traps::is_page_present,
    disassemble: traps::disassemble,
    effects: effects::of,
    cause: cause::of,
    call_in: story::call_in,
    trap_in: story::trap_in,
    way_back: story::way_back,
    copy: story::copy,
    left_open: story::left_open,
    emulated: story::emulated,
    registers,
    stacks: story::stacks,
    detail: facts::of,
    register_named: facts::register_named,
    evidence: facts::evidence,
    setting: setup::setting,
    setup_evidence: setup::evidence,
    diagnose: stub::diagnose,
};

fn state(registers: &Registers) -> &x86_64::Registers {
    let Registers::X86_64(state) = registers else { unreachable!("`cpu::of` chose this machine") };
    state
}

fn frame(entry: &Entry) -> &TrapFrame {
    &state(&entry.registers).frame
}

/// All zeros if the kernel never got as far as saying.
fn cpu(setup: Option<&CpuSetup>) -> x86_64::CpuSetup {
    if let Some(CpuSetup::X86_64(cpu)) = setup { cpu.clone() } else { x86_64::CpuSetup::default() }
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

fn registers(registers: &Registers) -> Vec<(&'static str, u64)> {
    let all = by_name(&state(registers).frame);
    let order = "rax rdi rsi rdx r10 r8 r9 rcx r11 rip rsp rflags cs ss rbx rbp r12 r13 r14 r15";
    order
        .split(' ')
        .filter_map(|wanted| all.into_iter().find(|(name, _)| *name == wanted))
        .collect()
}
