//! ARM64.

mod effects;
mod facts;
mod story;
mod stub;
mod traps;

use abi::arm64::{self, TrapFrame};
use abi::trace::{CpuSetup, Entry, Registers};
use abi::{Arch, call::Kind};
use syscalls::aarch64::Sysno;

use super::{Cpu, Linux, Tools, Words};

pub use facts::tables;

pub static CPU: Cpu = Cpu {
    arch: Arch::Arm64,
    option: "arm64",
    name: "ARM64",
    tools: Tools {
        folder: "arm64",
        rust_name: "aarch64",
        kernel_target: "aarch64-unknown-none-softfloat",
        program_target: "aarch64-unknown-linux-musl",
        elf_machine: goblin::elf::header::EM_AARCH64,
        cross_packages: ["gcc-aarch64-linux-gnu libc6-dev-arm64-cross", "g++-aarch64-linux-gnu"],
        cross_debugger: "aarch64-elf-gdb",
        gdb_script: concat!(
            include_str!("commands.gdb"),
            include_str!("start.gdb"),
            include_str!("../to_main.gdb")
        ),
        linux_options: "console=ttyAMA0 kpti=0",
    },
    words: Words {
        user_mode: "EL0",
        kernel_mode: "EL1",
        call: "svc",
        way_back: "eret",
        interrupts_off: "msr daifset",
        number: "X8",
        arguments: ["X0", "X1", "X2", "X3", "X4", "X5"],
        result: "X0",
        pc: "PC",
        page_table: "TTBR0_EL1",
    },
    linux: Linux {
        call_name: |number| Sysno::new(number as usize).map(|call| call.name()),
        is_call: |name| name.parse::<Sysno>().is_ok(),
        call_length: 4,
        user_end: 1 << 48,
        upper_half: 0xffff_0000_0000_0000,
        saved_mask: 168,
        stat_offsets: [16, 32],
        epoll_event_size: 16,
        clone_order: [4, 3],
        usual_bits,
    },
    frames: super::Frames {
        numbers: [31, 29, 30],
        registers: |entry| (frame(entry).x[29], Some(frame(entry).x[30])),
        on_entry: super::FrameRule {
            is_from_frame_pointer: false,
            size: 0,
            return_at: None,
            frame_pointer_at: None,
        },
        // Its compilers all leave notes.
        from_code: |_| Default::default(),
        call_distance: |[_, word @ ..]| {
            let word = i32::from_le_bytes(word);
            (word as u32 >> 26 == 0b10_0101).then_some((word << 6 >> 4) as i64 - 4)
        },
    },
    trap_name: traps::name,
    trap_number: traps::number,
    trap_details: traps::syndrome,
    is_past: |entry| frame(entry).class() == arm64::class::STEP,
    is_page_present: traps::is_page_present,
    disassemble: traps::disassemble,
    effects: effects::of,
    cause: traps::cause,
    call_in: story::way_in,
    trap_in: story::way_in,
    way_back: story::way_back,
    copy: story::copy,
    left_open: story::left_open,
    emulated: story::emulated,
    registers: |registers| by_name(&state(registers).frame),
    stacks: story::stacks,
    detail: facts::of,
    register_named: facts::register_named,
    evidence: facts::evidence,
    setting: facts::setting,
    setup_evidence: facts::setup_evidence,
    diagnose: stub::diagnose,
};

/// Four of open's flags have each other's bits: O_DIRECTORY and O_NOFOLLOW, with O_DIRECT and O_LARGEFILE.
fn usual_bits(kind: Kind, value: u32) -> u32 {
    const LOW: u32 = 0o140000;
    match kind {
        Kind::OpenFlags | Kind::OtherOpenFlags => {
            value & !(LOW | LOW << 2) | (value & LOW) << 2 | value >> 2 & LOW
        }
        _ => value,
    }
}

fn state(registers: &Registers) -> &arm64::Registers {
    let Registers::Arm64(state) = registers else { unreachable!("`cpu::of` chose this machine") };
    state
}

fn frame(entry: &Entry) -> &TrapFrame {
    &state(&entry.registers).frame
}

/// All zeros if the kernel never got as far as saying.
fn cpu(setup: Option<&CpuSetup>) -> arm64::CpuSetup {
    if let Some(CpuSetup::Arm64(cpu)) = setup { cpu.clone() } else { arm64::CpuSetup::default() }
}

/// The exception level in the program, and in the kernel.
pub fn levels(entry: &Entry) -> (u64, u64) {
    (frame(entry).level(), state(&entry.registers).kernel_level)
}

/// In the frame's order.
fn by_name(frame: &TrapFrame) -> Vec<(&'static str, u64)> {
    let names = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 sp pc pstate";
    names.split(' ').zip(frame.x.into_iter().chain([frame.sp, frame.pc, frame.pstate])).collect()
}
