//! The findings, in words.

use anyhow::Result;
use std::collections::HashSet;

use super::frontier::Coverage;
use super::replay;
use super::runner::{End, Output, Setup};
use super::search::{Findings, Outcome};
use crate::strace::signals;
use running::schedule::Schedule;
use running::style::{self, plural};

const MOST_OUTCOMES: usize = 5;
const MOST_LINES: usize = 6;
/// Each takes a boot.
const MOST_EXPLAINED: usize = 20;

pub fn write(
    findings: &Findings,
    setup: &Setup,
    shows_all: bool,
    command: &dyn Fn(&Schedule) -> String,
) -> Result<String> {
    let (outcomes, tried) = (&findings.outcomes, plural(findings.tried as usize, "schedule"));
    let mut text = format!("Tried {tried}, with {}.\n", plural(outcomes.len(), "outcome"));
    let mut shown = by_interest(outcomes);
    let explained: Vec<usize> = shown.iter().copied().take(MOST_EXPLAINED).collect();
    shown.truncate(if shows_all { usize::MAX } else { MOST_OUTCOMES });
    shown.sort_unstable();
    for (number, index) in (1..).zip(&shown) {
        let outcome = &outcomes[*index];
        let mut body = excerpt(&outcome.output, &outcomes[shown[0]].output, shows_all);
        if outcome.end != End::Exited(0) || outcomes.len() > 1 {
            let is_worth_it = outcome.end.is_failure()
                || !(outcome.switches.is_empty() || findings.has_timed_out);
            if explained.contains(index) && is_worth_it {
                body += &replay::explain(setup, outcome)?
                    .unwrap_or("A second run under this schedule ended in another way.\n".into());
            }
            let input = if setup.has_read_input() { ", with the same input" } else { "" };
            body += &format!(
                "To repeat it{input}: {}\n",
                command(&Schedule::Switches(outcome.switches.clone()))
            );
        }
        let count = plural(outcome.count as usize, "schedule");
        text += &format!(
            "\nOutcome {number}, in {count}: {}\n{}",
            ending(outcome),
            textwrap::indent(&body, "  ")
        );
    }
    if shown.len() < outcomes.len() {
        text += &format!("\n--all shows the other {}.\n", outcomes.len() - shown.len());
    }
    Ok(format!("{text}\n{}", style::wrap(&verdict(findings).join("\n\n"), style::WIDE, "", "")))
}

/// Indexes. First comes the simplest outcome with each way of ending, then the other failures, and then the rest.
fn by_interest(outcomes: &[Outcome]) -> Vec<usize> {
    let mut ends = HashSet::new();
    let mut order: Vec<(bool, bool, usize)> = (0..)
        .zip(outcomes)
        .map(|(index, outcome)| (!ends.insert(outcome.end), !outcome.end.is_failure(), index))
        .collect();
    order.sort_unstable();
    order.into_iter().map(|(.., index)| index).collect()
}

fn ending(outcome: &Outcome) -> String {
    match outcome.end {
        End::Exited(0) => "exited with 0".into(),
        End::Exited(code) => format!("FAILED, exited with {code}"),
        End::Killed(signal) => format!("FAILED, killed by {}", signals::name(signal)),
        End::ChildCrashed(signal) => {
            format!("FAILED, a child process was killed by {}", signals::name(signal))
        }
        End::OutOfMemory => "FAILED, ran out of memory".into(),
        End::Deadlock => "FAILED, a deadlock".into(),
        End::Livelock => {
            "FAILED, a livelock. Every thread that is not blocked spins or polls, for ever".into()
        }
        End::Unfinished => format!(
            "still running after {} million steps, and was stopped",
            outcome.limit / 1_000_000
        ),
    }
}

/// Of a long output, the part where it first differs from the `first` that is shown.
fn excerpt(output: &Output, first: &Output, shows_all: bool) -> String {
    let [text, first_text] = [output, first].map(|output| String::from_utf8_lossy(&output.start));
    let lines: Vec<&str> = text.lines().collect();
    let most = if shows_all { lines.len() } else { MOST_LINES };
    let same =
        lines.iter().zip(first_text.lines()).take_while(|(one, other)| *one == other).count();
    // If none of what was kept differs, the end of it is best, unless that is not the real end.
    let same = if same == lines.len() && output.length > output.start.len() { 0 } else { same };
    let start = same.saturating_sub(1).min(lines.len().saturating_sub(most));
    let mut excerpt = String::new();
    if start > 0 {
        excerpt += &format!("({} before these)\n", plural(start, "line"));
    }
    for line in lines.iter().skip(start).take(most) {
        let line = line.replace(|letter: char| letter.is_control() && letter != '\t', "?");
        excerpt += &if shows_all {
            format!("| {line}\n")
        } else {
            format!("| {}\n", style::shortened(&line, 200))
        };
    }
    if output.length > output.start.len() {
        excerpt += &format!("(it printed {} in all)\n", plural(output.length, "byte"));
    } else if start + most < lines.len() {
        excerpt += &format!("(and {} more)\n", plural(lines.len() - start - most, "line"));
    }
    excerpt
}

/// Paragraphs.
fn verdict(findings: &Findings) -> Vec<String> {
    let outcomes = &findings.outcomes;
    let failures = outcomes.iter().filter(|outcome| outcome.end.is_failure()).count();
    let mut sentences: Vec<String> = Vec::new();
    if findings.has_timed_out {
        sentences.push(
            if outcomes.is_empty() {
                "The time ran out before the first run had ended."
            } else {
                "The time ran out before the search was done."
            }
            .into(),
        );
    }
    if findings.is_unrepeatable {
        sentences.push("The program does not always do the same under the same schedule, so the search may have missed some. Does it use the times or inode numbers of files, or the CPU's own counter?".into());
    }
    if failures == outcomes.len() && outcomes.iter().any(|outcome| outcome.simplicity.0 == 0) {
        sentences.push("Every schedule that was tried failed, even with no preemption, so the cause may not be a race.".into());
    } else if failures > 0 && failures == outcomes.len() {
        sentences.push("Every schedule that was tried failed. The threads run for longer than a time slice, so each schedule has many preemptions. To find one that is enough by itself, make the loops short.".into());
    } else if failures > 0 {
        sentences.push(format!("{failures} of {} failed.", plural(outcomes.len(), "outcome")));
    } else if !outcomes.is_empty() {
        sentences.extend(what_a_pass_shows(findings));
    }
    sentences
}

fn what_a_pass_shows(findings: &Findings) -> Vec<String> {
    const NO_FAILURE: &str = "No schedule that was tried failed.";
    const PLACES: &str = "A preemption was tried before each library call, system call and access to memory that threads were seen to share.";
    const NO_PROOF: &str = "That is no proof. A bug may need a schedule that was not tried, other input, or a second CPU.";
    const MORE: &str = "The search goes deeper with fewer threads, or with a larger --schedules.";
    let ends = |end: End| findings.outcomes.iter().filter(|outcome| outcome.end == end).count();
    let mut paragraphs: Vec<String> = match findings.coverage {
        _ if findings.is_partial => vec![format!(
            "{NO_FAILURE} But the program is too long to search: these schedules are a small sample, and show very little. Most races need only one pass through a loop, so make the loops short and try again."
        )],
        Coverage::Little => vec![format!(
            "{NO_FAILURE} But the program is too long to search with this much work: not even every single preemption was tried. {MORE}"
        )],
        Coverage::Everything if findings.tried == 1 => vec![
            "The program never had two threads or processes that could run at once, so there was no other schedule to try.".into(),
        ],
        Coverage::Everything => vec![
            format!("{NO_FAILURE} They include every schedule with preemptions in the program's own code, however many. {PLACES}"),
            NO_PROOF.into(),
        ],
        Coverage::UpTo { preemptions, choices } => {
            let order = match choices {
                None => String::new(),
                Some(0) => " in which the threads otherwise run in their usual order".into(),
                Some(count) => format!(" in which a thread runs out of its usual order at most {}", plural(count as usize, "time")),
            };
            let most = plural(preemptions as usize, "preemption");
            vec![
                format!("{NO_FAILURE} They include every schedule with up to {most}{order}, and a sample of the others. {PLACES}"),
                format!("{NO_PROOF} {MORE}"),
            ]
        }
    };
    if ends(End::Exited(0)) > 0 && ends(End::Unfinished) > 0 {
        paragraphs.push("Some schedules did not end, although others did. That may be a bug: repeat one, and see what the threads are doing.".into());
    }
    if ends(End::Exited(0)) > 1 {
        paragraphs.push("The output depends on the schedule. If some of it is wrong, have the program check it and exit with 1.".into());
    }
    paragraphs
}
