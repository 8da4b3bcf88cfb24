//! Says what an entry stub got wrong, from one call by `probe entry round-trip`.
//!
//! That program's `syscall` is the first instruction on a page that it has not touched, and `ud2` is
//! the second. So exceptions, which use another stub, record its true registers just before and after.

use abi::trace::{self, Cause, Entry, Event};
use abi::x86_64::{CpuSetup, TrapFrame, vector};

use super::{CPU, by_name, frame, state, story, traps};

const STACK_SIZE: u64 = 16 << 10;
/// A fault sets it in the flags that it saves.
const RESUME_FLAG: u64 = 1 << 16;

/// None if the stub did all that it should.
pub fn diagnose(events: &[&Event], setup: Option<&trace::CpuSetup>, panic: &str) -> Option<String> {
    let cpu = super::cpu(setup);
    let pushed = events.iter().position(|event| matches!(event, Event::Pushed { .. }));
    let (early, late) = events.split_at(pushed.unwrap_or(events.len()));
    let is_first_touch = |entry: &&Entry| {
        entry.from_user
            && matches!(entry.cause, Cause::PageFault { address, .. } if address == entry.pc)
    };
    let Some(before) = entries(early).filter(is_first_touch).last() else {
        return Some("the program never got as far as its `syscall`".into());
    };
    let Some(Event::Pushed { frame_at, stack_top, words }) = late.first() else {
        return Some(never_arrived(&cpu, before, panic));
    };

    let (rip, rflags) =
        (frame(before).rip + CPU.linux.call_length, frame(before).rflags & !RESUME_FLAG);
    let right = TrapFrame {
        rip,
        rflags,
        vector: vector::SYSTEM_CALL,
        error_code: frame(before).rax,
        ..*frame(before)
    };
    if words.is_empty() {
        return Some(if *frame_at == right.rdi {
            format!(
                "system_call was given a frame at {frame_at:#x}. That is the program's own RDI: the stub has to put the frame's address there"
            )
        } else {
            format!("system_call was given a frame at {frame_at:#x}, {}", off_the_stack(*stack_top))
        });
    }
    let (mut inside, cs) = (entries(late), |entry: &Entry| state(&entry.registers).kernel_cs);
    wrong_frame(words, &right).or_else(|| {
        let (call, after) = (inside.next(), inside.next());
        match (call, after) {
            (Some(call), _) if cs(call) != cs(before) => Some(format!(
                "the kernel ran with CS {:#x}, and its code segment is {:#x}. `syscall` takes CS from STAR's second selector",
                cs(call), cs(before)
            )),
            (_, Some(after)) => {
                let result = late.iter().find_map(|event| if let Event::Result(outcome) = event { outcome.result } else { None });
                wrong_return(&cpu, frame(after), &TrapFrame { rax: result?, ..right })
            }
            _ => Some("the frame was right and the call was run, but the program never came back from it".into()),
        }
    })
}

fn entries<'a>(events: &'a [&'a Event]) -> impl Iterator<Item = &'a Entry> {
    events
        .iter()
        .filter_map(|event| if let Event::Enter(entry) = event { Some(&**entry) } else { None })
}

fn never_arrived(cpu: &CpuSetup, before: &Entry, panic: &str) -> String {
    let stack_top = story::stack_top(before);
    let is_near = |rsp: u64, other: u64| rsp.abs_diff(other) < STACK_SIZE;
    let rsp = panic
        .split_once("  rsp ")
        .and_then(|(_, rest)| u64::from_str_radix(rest.get(..16)?, 16).ok());
    match rsp {
        _ if cpu.efer & 1 == 0 => {
            "`syscall` was an invalid instruction, since EFER does not allow it yet".into()
        }
        Some(rsp) if is_near(rsp, frame(before).rsp) => {
            format!(
                "the stub pushed, or took an exception, while RSP was still the program's, {rsp:#x}"
            )
        }
        Some(rsp) if !is_near(rsp, stack_top) => {
            format!("the kernel went down with RSP at {rsp:#x}, {}", off_the_stack(stack_top))
        }
        _ => {
            format!("`syscall` jumped to LSTAR, {:#x}, but system_call was never called", cpu.lstar)
        }
    }
}

fn off_the_stack(top: u64) -> String {
    format!(
        "but this thread's kernel stack has its top at {top:#x}. So pushes went over other memory. The TSS holds the stack's address, and is not itself the stack"
    )
}

fn wrong_frame(words: &[u64], right: &TrapFrame) -> Option<String> {
    let slots = by_name(right);
    let count = match slots.len().saturating_sub(words.len()) {
        0 => String::new(),
        _ => {
            format!("the stub pushed {} words, and a TrapFrame has {}: ", words.len(), slots.len())
        }
    };
    // `syscall` has overwritten RCX and R11, so what is kept of them is the stub's own business.
    let is_wrong = |((name, value), word): &(&(&str, u64), &u64)| {
        !["rcx", "r11"].contains(name) && value != *word
    };
    match slots.iter().zip(words).find(is_wrong) {
        Some(((name, value), word)) => Some(format!(
            "{count}the frame's `{name}` holds {word:#x}{}, and should hold {value:#x}",
            which_is(*word, right)
        )),
        None => Some(format!("{count}`{}` is missing", slots.get(words.len())?.0)),
    }
}

fn wrong_return(cpu: &CpuSetup, after: &TrapFrame, right: &TrapFrame) -> Option<String> {
    let (rip, cs, ss) = (after.rip, after.cs, after.ss);
    if !after.is_from_ring3() {
        let name = traps::vector_name(after.vector).0;
        return Some(format!(
            "the call was run, but on the way out the CPU took {name} at {rip:#x}, still in ring 0, with RSP {:#x}",
            after.rsp
        ));
    }
    if cs != right.cs && cs == cpu.star >> 48 | 3 {
        return Some(format!(
            "the program came back at {rip:#x} in 32-bit mode, with CS {cs:#x}. That is what `sysret` does; `sysretq` returns to 64-bit mode"
        ));
    }
    if (cs, ss) != (right.cs, right.ss) {
        return Some(format!(
            "the program came back with CS {cs:#x} and SS {ss:#x}, and had left with {:#x} and {:#x}. `sysretq` adds 16 and 8 to STAR's first selector, which is {:#x}",
            right.cs,
            right.ss,
            cpu.star >> 48
        ));
    }
    if rip != right.rip {
        return Some(format!(
            "the program came back at {rip:#x}{}, and its next instruction is at {:#x}. `sysretq` takes RIP from RCX",
            which_is(rip, right),
            right.rip
        ));
    }
    let after = TrapFrame { rflags: after.rflags & !RESUME_FLAG, ..*after };
    let mut pairs = by_name(&after).into_iter().zip(by_name(right));
    let ((name, got), (_, wanted)) = pairs.find(|((name, got), (_, wanted))| {
        !["rcx", "r11", "vector", "error_code"].contains(name) && got != wanted
    })?;
    Some(format!(
        "the program came back to the right place, in ring 3, but {} was {got:#x}{}, and should be {wanted:#x}",
        name.to_uppercase(),
        which_is(got, right)
    ))
}

/// The program gave each register a value of its own, so a value tells where it came from.
fn which_is(value: u64, right: &TrapFrame) -> String {
    let found = by_name(right).into_iter().rfind(|(_, known)| *known == value);
    found.map_or(String::new(), |(name, _)| format!(", which belongs in `{name}`"))
}
