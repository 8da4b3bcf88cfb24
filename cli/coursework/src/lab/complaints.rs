//! Holds a run against what a check expects of it.

use anyhow::Result;
use boot::Ending;
use linux_raw_sys::general::SIGILL;

use super::definition::Expectation;
use crate::experiment::{Fact, Observation, Subject};
use running::cpu::{Detail, verdict};
use showing::strace::signals;

const LONGEST_QUOTE: usize = 600;

/// What was expected, and what happened.
pub type Complaint = (String, String);

/// `millions` was the run's limit of instructions.
pub fn about(
    observation: &Observation,
    expected: &[Expectation],
    millions: u32,
) -> Result<Vec<Complaint>> {
    let Some(what) = breakdown(observation, millions)? else {
        return compare(observation, expected);
    };
    let all: Vec<String> = expected.iter().map(|it| state(&it.name, &it.value)).collect();
    Ok(vec![(all.join("; "), what)])
}

/// What happened, if the run came to no proper end.
fn breakdown(observation: &Observation, millions: u32) -> Result<Option<String>> {
    let kernel = &observation.kernel;
    Ok(match (&observation.failure, observation.run.ending) {
        (Some(failure), _) => {
            // If the finished kernel boots, the machine is fine, and the fault is the student's.
            running::ready::boot_once(running::cpu::named(Default::default()))?;
            Some(format!("{failure:#}").lines().map(tidy).collect::<Vec<String>>().join("\n"))
        }
        (_, Ending::Stuck(stuck)) if stuck.is_halted => {
            Some(format!("it hung: the CPU was {}", stuck.describe(kernel)))
        }
        (_, Ending::Stuck(stuck)) => Some(format!(
            "it hung: after {millions} million instructions it was {}",
            stuck.describe(kernel)
        )),
        _ if let Some(deadlock) = &observation.deadlock => {
            Some(format!("it hung: {}", tidy(deadlock)))
        }
        (_, Ending::TimedOut) => Some("it had not ended after five minutes".into()),
        _ => None,
    })
}

fn compare(observation: &Observation, expected: &[Expectation]) -> Result<Vec<Complaint>> {
    let mut complaints = Vec::new();
    for Expectation { name, fact, value } in expected {
        let got = observation.value(fact)?;
        if !satisfies(&got, value) {
            complaints.push((state(name, value), state(name, &got)));
        }
    }
    // A word out of its place says little.
    let is_a_part = |(wanted, _): &&mut Complaint| {
        ["word after ", "printed "].iter().any(|start| wanted.starts_with(start))
    };
    if let Some((_, got)) = complaints.iter_mut().rfind(is_a_part) {
        *got += &format!("\n{}", state("output", observation.run.output.trim_end()));
    }
    // A check that asks how the program ended, or about a fault, may mean it to die.
    let may_die = expected.iter().any(|it| {
        matches!(
            it.fact,
            Fact::Status | Fact::Of(Subject::Fault(_), _) | Fact::Of(_, Detail::Signal)
        )
    });
    match (death(observation, may_die), complaints.first_mut()) {
        (Some(death), Some((_, got))) => *got += &format!("\n{death}"),
        (Some(death), None) if !may_die => {
            complaints.push(("the program to live to its end".into(), death))
        }
        _ => {}
    }
    Ok(complaints)
}

fn death(observation: &Observation, may_die: bool) -> Option<String> {
    let run = &observation.run;
    // A program that can't make calls ends by an undefined instruction, with its verdict.
    let verdict = run.faults().last().and_then(|fault| verdict(&fault.entry));
    if run.ending == Ending::Killed(SIGILL) && verdict.is_some_and(|word| may_die || word == "ok") {
        return None;
    }
    Some(match (run.ending, run.faults().last()) {
        (Ending::Killed(_), Some(fault)) if fault.signal().is_some() => {
            format!(
                "it died: {}",
                showing::strace::headline(&run.kernel, fault, Default::default()).1
            )
        }
        (Ending::Killed(signal), _) => format!("it was killed by {}", signals::name(signal)),
        (Ending::OutOfMemory, _) => "it was killed, since memory had run out".into(),
        (Ending::CannotExecute(errno), _) => {
            format!("the kernel could not start it: {}", errno.describe().1)
        }
        _ => return None,
    })
}

/// `wanted` is a value, or such as "at most 20" or "from 5 to 20".
fn satisfies(got: &str, wanted: &str) -> bool {
    let (least, most) = match wanted.split(' ').collect::<Vec<&str>>()[..] {
        ["at", "most", most] => (got, most),
        ["at", "least", least] => (least, got),
        ["from", least, "to", most] => (least, most),
        _ => return got == wanted,
    };
    match [least, got, most].map(str::parse::<i64>) {
        [Ok(least), Ok(value), Ok(most)] => (least..=most).contains(&value),
        _ => got == wanted,
    }
}

/// One entry of a failed check's report.
pub fn labelled(label: &str, text: &str) -> String {
    format!("{label:<10}{}\n", text.trim_end().replace('\n', "\n          "))
}

fn state(fact: &str, value: &str) -> String {
    format!("{fact}: {}", if value.is_empty() { "(none)".into() } else { tidy(value) })
}

/// A guest's words may hold anything, so they are cut short and can't control a terminal.
pub fn tidy(text: &str) -> String {
    let plain = |letter: char| if letter.is_control() && letter != '\n' { '?' } else { letter };
    text.chars().take(LONGEST_QUOTE).map(plain).collect()
}
