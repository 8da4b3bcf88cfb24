//! The outcomes, in words.

use abi::disk::Note;
use std::collections::BTreeSet;
use std::fmt::Write;

use super::explore::{EARLY_COMMITS, Exploration, Failure, Outcome};
use super::state::Model;
use crate::{coroner, strace::quote};
use running::style::{self, plural};

const MOST_OUTCOMES: usize = 20;
const MOST_FILES: usize = 8;
const MOST_SPANS: usize = 3;
const MOST_LINES: usize = 6;

impl Exploration {
    pub fn report(&self, is_judged: bool, shows_all: bool) -> String {
        let outcomes = plural(self.outcomes.len(), "outcome");
        let mut text = style::wrap(&self.heading(), style::WIDE, "", "") + "\n";

        // The failures are the last to be left out.
        let mut order: Vec<usize> = (0..self.outcomes.len()).collect();
        order.sort_by_key(|index| {
            (!self.outcomes[*index].is_bad(), *index + 1 != self.outcomes.len())
        });
        // Of a great many that have passed, only the one that lasts is of interest.
        let most = if is_judged && order.len() > MOST_OUTCOMES {
            MOST_OUTCOMES.min(self.failures() + 1)
        } else {
            MOST_OUTCOMES
        };
        order.truncate(if shows_all { usize::MAX } else { most });
        order.sort_unstable();
        let varying: BTreeSet<&[u8]> = self.outcomes.iter().flat_map(changed_paths).collect();
        for index in &order {
            text += &self.tell(*index, &varying, is_judged, shows_all);
        }
        if order.len() < self.outcomes.len() {
            _ = writeln!(text, "\n--all shows the other {}.", self.outcomes.len() - order.len());
        }
        if self.outcomes.len() == 1 {
            text += "\nThe program changed no name, mode or byte on the disk. Does it use the folder that the disk is mounted at?\n";
        }
        let is_sample = self.is_cut_short || !self.gaps().is_empty();
        let in_sample = if is_sample { " in the sample" } else { "" };
        match self.failures() {
            0 if is_judged && is_sample => {
                text += "\nEvery state of the sample passed. A state that was not tried could still fail.\n"
            }
            0 if is_judged => text += "\nEvery state passed.\n",
            count if count == self.outcomes.len() && is_judged => {
                text += "\nEvery outcome failed, even the one that lasts. Try the judge by itself, with `ringside run`.\n"
            }
            0 => {}
            count => _ = writeln!(text, "\n{count} of {outcomes} failed{in_sample}."),
        }
        text
    }

    fn heading(&self) -> String {
        let (states, outcomes) =
            (plural(self.tried, "state"), plural(self.outcomes.len(), "outcome"));
        let start = "A power cut could leave the disk's blocks in";
        let mut heading = if self.is_cut_short {
            format!(
                "{start} more than {states}, so this is a sample of {}, and its times may be too narrow; --states takes more.",
                self.tried
            )
        } else {
            format!("{start} {states}.")
        };
        _ = write!(heading, " Recovered, they come to {outcomes}.");
        heading += match self.log.model {
            Model::Ext4 => " These are what Linux's ext4 allows.",
            Model::Journal => {
                " These test the journal in this folder, and Linux's ext4 allows more."
            }
        };
        if self.log.length > 5_000_000_000 && self.outcomes.len() > 1 {
            heading += " Only a sync is counted on to make a change last, and not the kernel's five seconds.";
        }
        [heading].into_iter().chain(self.gaps()).collect::<Vec<String>>().join(" ")
    }

    /// Why some states were left out, whatever `--states` says.
    fn gaps(&self) -> Vec<String> {
        let has_run_out = self.log.count(Note::CommittedEarly) == EARLY_COMMITS as usize;
        let gaps = [
            self.has_gaps.then(|| "Many blocks were written with no flush between, so the choices among those are a sample.".into()),
            has_run_out.then(|| format!("After the first {EARLY_COMMITS} changes, only a sample of the calls was cut.")),
            self.log.has_missed_stores.then(|| "There were too many stores through a mapping to cut after each, so those are a sample.".into()),
        ];
        gaps.into_iter().flatten().collect()
    }

    /// With its mode and its owner, if those are not the same in every outcome.
    fn describe(&self, outcome: &Outcome, path: &[u8]) -> String {
        let mut text = format!("{}: {}", name(path), self.held(outcome, path));
        if let Some(file) = self.file(outcome, path) {
            let others = || self.outcomes.iter().filter_map(|other| self.file(other, path));
            if others().any(|other| other.mode != file.mode) {
                _ = write!(text, ", mode {:04o}", file.mode);
            }
            if others().any(|other| other.owner != file.owner) {
                _ = write!(text, ", owner {}:{}", file.owner.0, file.owner.1);
            }
        }
        text
    }

    /// The first outcome that is broken, or that the judge has failed.
    pub fn first_failure(&self) -> Option<String> {
        let index = self.outcomes.iter().position(Outcome::is_bad)?;
        let told = self.tell(
            index,
            &BTreeSet::from_iter(changed_paths(&self.outcomes[index])),
            true,
            false,
        );
        let (failures, outcomes) = (self.failures(), plural(self.outcomes.len(), "outcome"));
        let body = told.trim().split_once('\n').unwrap_or_default().1;
        Some(format!("{failures} of {outcomes}. In the first,\n{body}"))
    }

    fn tell(
        &self,
        index: usize,
        varying: &BTreeSet<&[u8]>,
        is_judged: bool,
        shows_all: bool,
    ) -> String {
        let outcome = &self.outcomes[index];
        let mark = if outcome.is_bad() {
            ": FAILS"
        } else if is_judged {
            ": passes"
        } else {
            ""
        };
        let mut lines: Vec<String> = Vec::new();
        let most = if shows_all { usize::MAX } else { MOST_FILES };
        // With many files, those that are as they were at the start go without saying.
        let paths: Vec<&[u8]> = if varying.len() <= MOST_FILES {
            varying.iter().copied().collect()
        } else {
            changed_paths(outcome).collect()
        };
        match &outcome.changes {
            Err(reason) => lines.push(format!("the file system is broken: {reason}")),
            Ok(_) if paths.is_empty() => lines.push("every file is as it was".into()),
            Ok(_) => {
                lines.extend(paths.iter().take(most).map(|path| self.describe(outcome, path)));
                lines.extend(
                    (paths.len() > most)
                        .then(|| format!("and {} more that have changed", paths.len() - most)),
                );
            }
        }
        let spans = merged(outcome);
        lines.extend(spans.iter().take(MOST_SPANS).map(|(from, until)| self.when(*from, *until)));
        lines.extend(
            (spans.len() > MOST_SPANS)
                .then(|| format!("and at {}", plural(spans.len() - MOST_SPANS, "other time"))),
        );
        lines.extend(outcome.verdict.iter().flat_map(|failure| self.complaint(failure)));
        let body: String = lines
            .iter()
            .map(|line| style::wrap(line, style::WIDE, "    ", "        ") + "\n")
            .collect();
        format!("\nOutcome {}{mark}\n{body}", index + 1)
    }

    fn when(&self, from: Option<usize>, until: Option<usize>) -> String {
        let call = |moment: usize| self.log.call_at(moment);
        let start = from.map_or("the start".into(), |moment| {
            call(moment).unwrap_or("the program's end".into())
        });
        match until.map(call) {
            None => format!("if cut at any time from {start} on"),
            Some(Some(_)) if from == until => format!("if cut during {start}"),
            Some(Some(end)) => format!("if cut between {start} and the end of {end}"),
            Some(None) if from.is_some_and(|moment| call(moment).is_none()) => {
                "if cut within some seconds after the program has ended".into()
            }
            Some(None) => format!(
                "if cut at any time from {start} until some seconds after the program has ended"
            ),
        }
    }

    fn complaint(&self, Failure { ending: how, said, printed }: &Failure) -> Vec<String> {
        let output = self.log.output[..*printed].trim_ascii_end();
        let (before, last) = output.split_at(output.len().saturating_sub(60));
        let dots = if before.is_empty() { "" } else { "..." };
        let after = if last.is_empty() {
            String::new()
        } else {
            format!("after the program had printed {dots}{}, ", quote(last))
        };
        let said: Vec<&str> = said.lines().collect();
        let quoted = said[said.len().saturating_sub(MOST_LINES)..]
            .iter()
            .map(|line| format!("> {}", line.replace(char::is_control, " ")));
        [format!("{after}the judge {}", coroner::describe(*how))]
            .into_iter()
            .chain(quoted)
            .collect()
    }
}

fn changed_paths(outcome: &Outcome) -> impl Iterator<Item = &[u8]> {
    outcome.changes.iter().flat_map(|changes| changes.keys().map(Vec::as_slice))
}

/// A name is the program's to choose, so it may hold anything.
fn name(path: &[u8]) -> String {
    str::from_utf8(path)
        .ok()
        .filter(|text| !text.contains(char::is_control))
        .map_or_else(|| quote(path), String::from)
}

/// Spans that meet become one.
fn merged(outcome: &Outcome) -> Vec<(Option<usize>, Option<usize>)> {
    let spans: BTreeSet<(Option<usize>, usize)> =
        outcome.states.iter().map(|span| (span.from, span.until.unwrap_or(usize::MAX))).collect();
    let mut merged: Vec<(Option<usize>, usize)> = Vec::new();
    for (from, until) in spans {
        match merged.last_mut() {
            Some((_, end)) if from <= Some(*end) => *end = until.max(*end),
            _ => merged.push((from, until)),
        }
    }
    merged.into_iter().map(|(from, until)| (from, (until != usize::MAX).then_some(until))).collect()
}
