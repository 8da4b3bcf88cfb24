//! What the CPU and entry.s do in a crossing, for `--explain`. Every value is from the run.

use abi::arm64::{TrapFrame, class};
use abi::trace::{Cause, CpuSetup, Entry, Return, UserAccess};

use super::{CPU, frame, levels, state, traps};
use crate::cpu::Line;

fn kernel(place: &str, text: String) -> Line {
    Line::Kernel(CPU.source(place), text)
}

fn stack_top(entry: &Entry) -> u64 {
    entry.frame_at.wrapping_add(size_of::<TrapFrame>() as u64)
}

/// A call is just one more class of exception, so all three ways in have one story.
pub fn way_in(cpu: Option<&CpuSetup>, entry: &Entry) -> Vec<Line> {
    let (frame, vbar, (before, inside)) = (frame(entry), super::cpu(cpu).vbar, levels(entry));
    let (name, slot) = (traps::name(entry).1, frame.slot());
    let jump = format!(
        "jumps to slot {slot:#x} of the table that VBAR_EL1 names, at {:#x}",
        vbar.wrapping_add(slot)
    );
    if !entry.from_user {
        return vec![Line::Cpu(format!(
            "Gets an interrupt from {name}. It is at EL{inside} already, so it keeps its stack, and {jump}."
        ))];
    }
    let reason = format!(
        "Puts {} in ESR_EL1, whose top bits are the class: {:#04x}, {name}.",
        traps::syndrome(entry).unwrap_or_default().trim_start_matches("ESR "),
        frame.class()
    );
    let (event, place) = match entry.cause {
        Cause::Timer | Cause::Device => (
            format!("Gets an interrupt from {name}, between two instructions."),
            "the next instruction's",
        ),
        Cause::PageFault { .. } => {
            (format!("{reason} Puts the address in FAR_EL1."), "this instruction's")
        }
        _ if matches!(frame.class(), class::SYSTEM_CALL | class::STEP) => {
            (reason, "the next instruction's")
        }
        _ => (reason, "this instruction's"),
    };
    let mut lines = vec![
        Line::Cpu(format!(
            "{event} Copies {place} address ({:#x}) into ELR_EL1 and PSTATE ({:#x}) into SPSR_EL1, masks interrupts, goes from EL{before} to EL{inside}, and {jump}. \
             It pushes nothing, but EL{inside} has a stack pointer of its own: SP is now the thread's kernel stack ({:#x}), and the program's ({:#x}) waits in SP_EL0.",
            frame.pc,
            frame.pstate,
            stack_top(entry),
            frame.sp
        )),
        kernel(
            "entry.s enter_from_program",
            format!(
                "The stub stores X0 to X30, SP_EL0, ELR_EL1 and SPSR_EL1 on that stack: the trap frame, at {:#x}. TTBR0_EL1 stays {:#x}: the kernel has a page table of its own, in TTBR1_EL1.",
                entry.frame_at, entry.page_table
            ),
        ),
    ];
    if frame.is_interrupt() {
        lines.push(kernel(
            "gic.rs acknowledge",
            format!("Asks the interrupt controller which one it is: number {}.", frame.number),
        ));
    }
    lines
}

pub fn way_back(_: &Entry, back: &Return) -> Vec<Line> {
    let frame = state(&back.registers).frame;
    vec![
        kernel(
            "entry.s return_to_program",
            format!(
                "The stub loads SP_EL0 ({:#x}), ELR_EL1, SPSR_EL1 and X0 to X30 from the frame.",
                frame.sp
            ),
        ),
        Line::Cpu(format!(
            "`eret` takes PC ({:#x}) from ELR_EL1 and PSTATE ({:#x}) from SPSR_EL1, which says EL{}.",
            frame.pc,
            frame.pstate,
            frame.level()
        )),
    ]
}

pub fn copy(access: UserAccess, text: String) -> Line {
    kernel(
        if access == UserAccess::Clear { "uaccess.s clear_user" } else { "uaccess.s copy_user" },
        text,
    )
}

pub fn left_open() -> Line {
    kernel(
        "uaccess.s copy_user",
        "The copy is over, but PAN is still off, so it protects nothing until the kernel returns."
            .into(),
    )
}

pub fn emulated(entry: &Entry) -> Line {
    let text = if frame(entry).class() == class::WAIT {
        "A program may not halt the CPU. As Linux does, the kernel just passes over the instruction."
    } else {
        "That register says what the CPU is and has, which is no secret. As Linux does, the kernel reads it for the program."
    };
    kernel("emulate.rs emulate", text.into())
}

pub fn stacks(entry: &Entry) -> Vec<(&'static str, String)> {
    let TrapFrame { sp, pc, pstate, .. } = *frame(entry);
    let mut boxes = if entry.from_user {
        vec![
            ("user", format!("the program's stack\nSP_EL0 {sp:x}")),
            ("arrow", "↓ the CPU turns to EL1's own SP".into()),
        ]
    } else {
        vec![("arrow", "already at EL1: no switch".into())]
    };
    boxes.extend([
        ("", format!("the kernel's stack\ntop {:x}", stack_top(entry))),
        ("", format!("stored by the stub\n  SPSR_EL1 {pstate:x}\n  ELR_EL1  {pc:x}\n  SP       {sp:x}\n  31 registers")),
        ("", format!("SP {:x}", entry.frame_at)),
    ]);
    boxes
}
