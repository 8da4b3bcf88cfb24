//! The values behind an answer, where the trace's own lines don't show them.

use abi::trace::Event;

use crate::experiment::{Fact, Observation, Subject};
use running::{cpu, cpu::Detail, crossing::Crossing};

const MOST_NAMED: usize = 16;

/// `name` is the fact as the question has it, and `value` is what it was in this run.
pub fn of(observation: &Observation, fact: &Fact, name: &str, value: &str) -> Option<String> {
    let run = &observation.run;
    Some(match fact {
        Fact::Output | Fact::WordAfter(_) | Fact::PrintedOtherThan(_) => return None,
        Fact::Of(subject, detail) => {
            let (which, words) = match subject {
                Subject::Call(call, index) => (format!("{call} number {}", index + 1), 3),
                Subject::Fault(index) => (format!("fault {}", index + 1), 2),
                Subject::Interrupt(source) => (format!("interrupt {source}"), 2),
            };
            let Some(crossing) = observation.crossing(subject) else {
                return Some(format!("there was no {which}"));
            };
            let asked: Vec<&str> = name.split_whitespace().skip(words).collect();
            let plain = format!("{} {value}", asked.join(" "));
            format!("{which}: {}", of_crossing(crossing, detail, value).unwrap_or(plain))
        }
        Fact::Deadlocked => observation.deadlock.clone().unwrap_or("it ran to its end".into()),
        Fact::Printed(text) => format!("is {text:?} in the lines that start with `>`? {value}"),
        Fact::CallsBeforeLine(index) => {
            let between = run.calls_between_lines();
            let names = between.get(*index).filter(|calls| (1..=MOST_NAMED).contains(&calls.len()));
            let names = names.map_or(String::new(), |calls| format!(" ({})", calls.join(", ")));
            let line = index + 1;
            format!(
                "calls made for line {line} of the output, not counting its write: {value}{names}"
            )
        }
        Fact::DiskHas(_) | Fact::DiskLines | Fact::DiskLine(_) => format!(
            "afterwards the disk holds {:?}",
            observation.disk.trim_end_matches('\0').chars().take(200).collect::<String>()
        ),
        Fact::CutCanLeave { .. } => {
            observation.cuts.as_ref()?.report(false, false).trim_end().into()
        }
        Fact::Cpu(_) => (run.kernel.machine().setup_evidence)(run.kernel.cpu.as_ref()),
        _ => format!("in the whole run, {name}: {value}"),
    })
}

fn of_crossing(crossing: &Crossing, detail: &Detail, value: &str) -> Option<String> {
    Some(match detail {
        Detail::Switches => format!("times that it left the CPU: {value}"),
        Detail::Waits => format!("times that it gave up the CPU to wait: {value}"),
        Detail::Flushes => format!("flushes that it asked for: {value}"),
        Detail::DiskWrites => format!("disk writes that it asked for: {value}"),
        Detail::WayBack => format!("the kernel left by {value}"),
        Detail::RawResult => format!("{} came back as {value}", crossing.machine().words.result),
        Detail::Fixups if crossing.events().any(|event| matches!(event, Event::Refused { .. })) => {
            format!("the range check refused the pointer; faults that were fixed up: {value}")
        }
        Detail::ChangesRegisters => {
            let changed = crossing
                .way_back()
                .map(|back| cpu::changed_registers(&crossing.entry, back).join(", "));
            format!(
                "registers that came back changed: {}",
                changed.filter(|names| !names.is_empty()).unwrap_or("none".into())
            )
        }
        _ => return (crossing.machine().evidence)(&crossing.entry, detail),
    })
}
