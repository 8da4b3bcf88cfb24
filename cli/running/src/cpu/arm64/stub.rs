//! Says what a student's entry.s got wrong, from a run of `probe entry round-trip`.
//!
//! The kernel knows the registers that a program starts with, and its first instruction faults at once.
//! Later that program gives each register a value of its own, runs `svc`, and then `udf`.

use abi::arm64::TrapFrame;
use abi::trace::{Cause, CpuSetup, Entry, Event};

use super::{by_name, frame, state};

const GETUID: u64 = 174;
const FLAGS: u64 = 0xa000_0000;

/// None if it did all that it should.
pub fn diagnose(events: &[&Event], _: Option<&CpuSetup>, panic: &str) -> Option<String> {
    let start = events
        .iter()
        .find_map(|event| if let Event::Leave(back) = event { Some(back) } else { None });
    let Some(start) = start else {
        return Some("the kernel never got as far as starting the program".into());
    };
    let entries: Vec<&Entry> = events
        .iter()
        .filter_map(|event| if let Event::Enter(entry) = event { Some(&**entry) } else { None })
        .filter(|entry| entry.from_user)
        .collect();
    let Some(first) = entries.first() else { return Some(never_arrived(panic)) };
    if let Some(stray) = entries.iter().find(|entry| entry.frame_at != first.frame_at) {
        return Some(format!(
            "one frame was at {:#x}, and a later one at {:#x}. `eret` leaves SP as it is, so it must be back at the top of the stack by then",
            first.frame_at, stray.frame_at
        ));
    }
    if let Some(wrong) = difference(frame(first), &state(&start.registers).frame) {
        return Some(format!(
            "the program faulted at its very first instruction, and {wrong}. Either the way back did not load that, or the way in did not store it"
        ));
    }

    let Some(index) =
        entries.iter().position(|entry| matches!(entry.cause, Cause::Call { number: GETUID, .. }))
    else {
        return Some("the program started, but went astray before its `svc`. It had only had page faults, which it can't notice unless a register or the flags change across them".into());
    };
    let mut right = TrapFrame {
        x: std::array::from_fn(|n| 0x1000 + n as u64),
        pstate: FLAGS,
        ..*frame(entries[index])
    };
    right.x[8] = GETUID;
    if let Some(wrong) = difference(frame(entries[index]), &right) {
        return Some(format!("at the program's `svc`, {wrong}"));
    }
    let result = events
        .iter()
        .rev()
        .find_map(|event| if let Event::Result(outcome) = event { outcome.result } else { None });
    right.x[0] = result.unwrap_or_default();
    match entries[index + 1..].iter().find(|entry| entry.cause != Cause::Timer) {
        Some(after) => difference(frame(after), &right).map(|wrong| {
            format!("the frame was right and the call was run, but after the way back, {wrong}")
        }),
        None => Some(
            "the frame was right and the call was run, but the program never came back from it"
                .into(),
        ),
    }
}

fn never_arrived(panic: &str) -> String {
    match panic {
        _ if panic.contains("pstate is not a program's") => {
            "from_program was called, but the frame's `pstate` did not say EL0"
        }
        _ if panic.contains(": Execute") => "`eret` went to the program's address, but stayed at EL1. It takes the level from SPSR_EL1",
        _ if panic.contains("return_to_program") => {
            "the kernel went down in return_to_program, before the program had run"
        }
        _ if panic.contains("program_slots") || panic.contains("enter_from_program") => {
            "the program started, and the kernel went down on the way in"
        }
        _ => "the kernel went to return_to_program, and from_program was never called",
    }
    .into()
}

/// The values are all different, so a wrong one tells where it came from.
fn difference(got: &TrapFrame, right: &TrapFrame) -> Option<String> {
    let mut pairs = by_name(got).into_iter().zip(by_name(right));
    let ((name, got), (_, wanted)) = pairs.find(|(got, wanted)| got != wanted)?;
    let owner = by_name(right).into_iter().find(|(_, value)| *value == got && got != 0);
    let owner = owner.map_or(String::new(), |(owner, _)| format!(", which belongs in `{owner}`"));
    Some(format!("the frame's `{name}` held {got:#x}{owner}, and should hold {wanted:#x}"))
}
