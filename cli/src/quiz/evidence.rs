//! The values behind an answer, where the trace's own lines don't show them.

use abi::trace::Event;
use anyhow::Result;

use crate::experiment::{Observation, registers};
use crate::trace::crossing::Crossing;

const MOST_NAMED: usize = 16;

pub fn of(observation: &Observation, fact: &str) -> Result<Option<String>> {
    let (words, value) = (fact.split_whitespace().collect::<Vec<&str>>(), observation.fact(fact)?);
    let (run, cpu) = (&observation.run, &observation.run.kernel.cpu);
    if let Some((crossing, what)) = observation.subject(&words)? {
        let name = match words[..] {
            ["call", call, number, ..] => format!("{call} number {number}"),
            _ => words[..2].join(" "),
        };
        let Some(crossing) = crossing else { return Ok(Some(format!("there was no {name}"))) };
        return Ok(Some(format!("{name}: {}", of_crossing(crossing, what, &value))));
    }
    Ok(Some(match words[..] {
        ["output"] | ["word", "after", ..] => return Ok(None),
        ["printed", ref text @ ..] => {
            format!("is {:?} in the lines that start with `>`? {value}", text.join(" "))
        }
        ["calls", "before", "line", line] => {
            let between = run.calls_between_lines();
            let calls = line.parse().ok().and_then(|line: usize| between.get(line - 1));
            let names = calls.filter(|calls| (1..=MOST_NAMED).contains(&calls.len()));
            let names = names.map_or(String::new(), |calls| format!(" ({})", calls.join(", ")));
            format!(
                "calls made for line {line} of the output, not counting its write: {value}{names}"
            )
        }
        ["disk", ..] => format!(
            "afterwards the disk holds {:?}",
            observation.disk.trim_end_matches('\0').chars().take(200).collect::<String>()
        ),
        ["cpu", ..] => format!(
            "EFER {:#x}, STAR {:#x}, LSTAR {:#x}, SFMASK {:#x}",
            cpu.efer, cpu.star, cpu.lstar, cpu.sfmask
        ),
        _ => format!("in the whole run, {fact}: {value}"),
    }))
}

fn of_crossing(crossing: &Crossing, what: &[&str], value: &str) -> String {
    let (frame, entry) = (crossing.frame(), &crossing.entry);
    match what {
        ["ring", _] => format!(
            "CS was {:#x} (ring {}) in the program, and {:#x} (ring {}) in the kernel",
            frame.cs,
            frame.cs & 3,
            entry.kernel_cs,
            entry.kernel_cs & 3
        ),
        ["changes", "stack"] => format!(
            "RSP was {:#x} in the program, and {:#x} in the kernel",
            frame.rsp, entry.kernel_rsp
        ),
        ["changes", "cr3"] => format!(
            "CR3 was {:#x} in the program, and {:#x} in the kernel",
            entry.user_cr3.unwrap_or(entry.cr3),
            entry.cr3
        ),
        ["changes", "registers"] => {
            let pairs = registers(frame)
                .into_iter()
                .zip(registers(crossing.frame_after().unwrap_or(frame)));
            let changed: Vec<&str> = pairs
                .filter(|(before, after)| before != after)
                .map(|((name, _), _)| name)
                .collect();
            format!(
                "registers that came back changed: {}",
                if changed.is_empty() { "none".into() } else { changed.join(", ") }
            )
        }
        ["register", "with", _] => {
            let [a, b, c, d, e, f] = frame.arguments();
            format!("rax {}, rdi {a}, rsi {b}, rdx {c}, r10 {d}, r8 {e}, r9 {f}", frame.rax)
        }
        ["raw", "result"] => format!("RAX came back as {value}"),
        ["way", "back"] => format!("the kernel left by {value}"),
        ["page", "present"] => format!(
            "the error code was {:#x}, whose bit 0 says whether the page was present",
            frame.error_code
        ),
        ["waits"] => format!("times that it gave up the CPU to wait: {value}"),
        ["fixups"] if crossing.events().any(|event| matches!(event, Event::Refused { .. })) => {
            format!("the range check refused the pointer; faults that were fixed up: {value}")
        }
        _ => format!("{} {value}", what.join(" ")),
    }
}
