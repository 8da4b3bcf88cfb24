//! What the CPU and the stubs do in a crossing, for `--explain`. Every value is from the run.

use abi::trace::{Cause, CpuSetup, Entry, Return, UserAccess};
use abi::x86_64::TrapFrame;

use super::{CPU, frame, setup, state, traps};
use crate::cpu::Line;

fn kernel(place: &str, text: String) -> Line {
    Line::Kernel(CPU.source(place), text)
}

pub fn call_in(cpu: Option<&CpuSetup>, entry: &Entry) -> Vec<Line> {
    let (frame, cs, cpu) = (frame(entry), state(&entry.registers).kernel_cs, super::cpu(cpu));
    let mut lines = vec![Line::Cpu(format!(
        "Copies RIP ({:#x}) into RCX and RFLAGS ({:#x}) into R11, clears the flags in SFMASK ({:#x}), changes CS from {:#x} to {cs:#x}, \
         which is ring {}, loads SS to match, and jumps to LSTAR ({:#x}). It does not change stacks.",
        frame.rcx,
        frame.r11,
        cpu.sfmask,
        frame.cs,
        cs & 3,
        cpu.lstar
    ))];
    lines.extend(change_table("pti_syscall_entry", entry, ""));
    lines.push(kernel("entry.s syscall_entry", format!(
        "The stub leaves the program's stack (RSP {:#x}) for the thread's kernel stack ({:#x}), and pushes every register there: the trap frame, at {:#x}.{}",
        frame.rsp, stack_top(entry), entry.frame_at, keep_table(entry)
    )));
    lines
}

pub fn trap_in(cpu: Option<&CpuSetup>, entry: &Entry) -> Vec<Line> {
    let (frame, (short, long), state) = (frame(entry), traps::name(entry), state(&entry.registers));
    let (vector, (gate, _)) = (frame.vector, setup::gate(&super::cpu(cpu), frame.vector));
    if !entry.from_user {
        return vec![Line::Cpu(format!(
            "Gets vector {vector} from {long}. It is in ring 0 already, so it keeps its stack, and jumps through the IDT to {gate:#x}."
        ))];
    }
    let stack = match state.user_cr3 {
        Some(_) => "a small entry stack".into(),
        None => format!("the kernel stack ({:#x})", stack_top(entry)),
    };
    let event = if let Cause::Timer | Cause::Device = entry.cause {
        format!("Gets vector {vector} from {long}, between two instructions.")
    } else {
        let error = traps::error_code(entry).map_or(String::new(), |text| format!(", with {text}"));
        format!("Raises {short}, {long}, vector {vector}{error}.")
    };
    let mut lines = vec![Line::Cpu(format!(
        "{event} Takes {stack} from the TSS, and pushes SS {:#x}, RSP {:#x}, RFLAGS {:#x}, CS {:#x} and RIP {:#x} on it. \
         Changes CS to {:#x}, which is ring {}, and jumps to {gate:#x}, as gate {vector} of the IDT says.",
        frame.ss,
        frame.rsp,
        frame.rflags,
        frame.cs,
        frame.rip,
        state.kernel_cs,
        state.kernel_cs & 3
    ))];
    lines.extend(change_table(
        "pti_trap_entry",
        entry,
        " Then it moves what the CPU pushed to the kernel stack.",
    ));
    lines.push(kernel("entry.s trap_stubs", format!(
        "The stub pushes the vector and the other registers, which completes the trap frame at {:#x}.{}",
        entry.frame_at, keep_table(entry)
    )));
    lines
}

pub(super) fn stack_top(entry: &Entry) -> u64 {
    entry.frame_at.wrapping_add(size_of::<TrapFrame>() as u64)
}

/// Only with page-table isolation.
fn change_table(label: &str, entry: &Entry, more: &str) -> Option<Line> {
    let user = state(&entry.registers).user_cr3?;
    Some(kernel(
        &format!("pti.s {label}"),
        format!(
            "First the kernel changes CR3 from {user:#x} to {:#x}, since the program's page table has no kernel stack in it.{more}",
            entry.page_table
        ),
    ))
}

fn keep_table(entry: &Entry) -> String {
    match state(&entry.registers).user_cr3 {
        Some(_) => String::new(),
        None => format!(
            " CR3 stays {:#x}: the kernel is in the program's own page table.",
            entry.page_table
        ),
    }
}

pub fn way_back(entry: &Entry, back: &Return) -> Vec<Line> {
    let after = state(&back.registers);
    let TrapFrame { rip, rsp, cs, rflags, .. } = after.frame;
    let mut lines = Vec::from_iter(after.user_cr3.map(|user| {
        kernel("pti.s pti_leave", format!("Moves the trap frame to the small entry stack, and changes CR3 to the program's table, {user:#x}."))
    }));
    if after.by_sysret {
        lines.push(kernel(
            "entry.s syscall_entry",
            format!(
                "The stub pops the registers, and goes back to the program's stack (RSP {rsp:#x})."
            ),
        ));
        lines.push(Line::Cpu(format!("`sysretq` takes RIP ({rip:#x}) from RCX and RFLAGS ({rflags:#x}) from R11, and sets CS to {cs:#x}, which is ring {}.", cs & 3)));
    } else {
        let is_call = matches!(entry.cause, Cause::Call { .. });
        let why = if is_call { " The frame is not one that `sysretq` can restore." } else { "" };
        lines.push(kernel("entry.s return_by_iret", format!("The stub pops the registers.{why}")));
        lines.push(Line::Cpu(format!("`iretq` pops RIP ({rip:#x}), CS ({cs:#x}, which is ring {}), RFLAGS, RSP ({rsp:#x}) and SS.", cs & 3)));
    }
    lines
}

pub fn copy(access: UserAccess, text: String) -> Line {
    let place = match access {
        UserAccess::CopyIn | UserAccess::CopyOut => "uaccess.s copy_user",
        UserAccess::Clear => "uaccess.s clear_user",
        UserAccess::SaveVectors => "fpu.s save_fpu_to_user",
        UserAccess::LoadVectors => "fpu.s load_fpu_from_user",
    };
    kernel(place, text)
}

pub fn left_open() -> Line {
    kernel("uaccess.s copy_user", "The copy is over, but AC is still set, so SMAP protects nothing until the kernel returns. A `clac` is missing.".into())
}

pub fn emulated(_: &Entry) -> Line {
    kernel("quirk.rs emulate", "A real CPU would have run that `iretq`, but this QEMU reads its stack as if for the kernel, which SMAP refuses. So the kernel carries it out.".into())
}

pub fn stacks(entry: &Entry) -> Vec<(&'static str, String)> {
    let TrapFrame { ss, rsp, rflags, cs, rip, .. } = *frame(entry);
    let who = if let Cause::Call { .. } = entry.cause { "the stub" } else { "the CPU" };
    let is_isolated = state(&entry.registers).user_cr3.is_some() && who == "the CPU";
    let program = ("user", format!("the program's stack\nRSP {rsp:x}"));
    let mut boxes = if entry.from_user && is_isolated {
        vec![
            program,
            ("arrow", "↓ the CPU loads RSP from the TSS".into()),
            ("", "a small entry stack\nthe CPU pushes here".into()),
            ("arrow", "↓ the stub moves that".into()),
        ]
    } else if entry.from_user {
        vec![program, ("arrow", format!("↓ {who} loads RSP from the TSS"))]
    } else {
        vec![("arrow", "already in ring 0: no switch".into())]
    };
    boxes.extend([
        ("", format!("the kernel's stack\ntop {:x}", stack_top(entry))),
        ("", format!("pushed by {who}\n  ss     {ss:x}\n  rsp    {rsp:x}\n  rflags {rflags:x}\n  cs     {cs:x}\n  rip    {rip:x}")),
        ("", "pushed by the stub\n  vector, 15 registers".into()),
        ("", format!("RSP {:x}", entry.frame_at)),
    ]);
    boxes
}
