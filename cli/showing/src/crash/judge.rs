//! Runs the user's judge on each outcome.

use abi::disk::Note;
use anyhow::{Result, ensure};
use boot::{Ending, Job};
use std::{collections::BTreeMap, thread};

use super::explore::{Exploration, Failure, prepare};
use super::{log::MOST_OUTPUT, scratch::Scratch, state::State};
use running::recording::{self, Item, Script};
use running::style::Progress;
use running::watched::Watched;

/// One run of the judge.
struct Case {
    outcome: usize,
    /// How much of the program's output it is given.
    printed: usize,
    state: State,
}

enum Verdict {
    Passed(Watched),
    Failed(Failure),
}

impl Exploration {
    /// Each of the `disks` has a judge at work on it at once.
    pub fn judge(&mut self, judge: &Job, disks: &mut [Scratch], progress: &Progress) -> Result<()> {
        ensure!(
            !self.log.has_missed_output,
            "the program printed more than the {} MiB that a judge can be given",
            MOST_OUTPUT >> 20
        );
        let mut cases = self.cases().into_iter();
        loop {
            let is_open = |case: &Case| !self.outcomes[case.outcome].is_bad();
            let batch: Vec<Case> = cases.by_ref().filter(is_open).take(disks.len()).collect();
            let Some(first) = batch.first() else { return Ok(()) };
            progress.show(&format!(
                "judging outcome {} of {}",
                first.outcome + 1,
                self.outcomes.len()
            ));
            for (case, disk) in batch.iter().zip(&mut *disks) {
                disk.set(&self.log, &case.state.cut(&self.log))?;
            }
            let output = &self.log.output;
            let verdicts: Result<Vec<Verdict>> = thread::scope(|scope| {
                let mut threads = Vec::new();
                for (case, disk) in batch.iter().zip(&mut *disks) {
                    let input = &output[..case.printed];
                    threads.push(scope.spawn(move || run(judge.clone(), disk, input)));
                }
                threads
                    .into_iter()
                    .map(|it| it.join().expect("a judge's thread does not panic"))
                    .collect()
            });
            for (case, verdict) in batch.iter().zip(verdicts?) {
                match verdict {
                    Verdict::Passed(watched) => self.judges_runs.push(watched),
                    Verdict::Failed(why) => {
                        _ = self.outcomes[case.outcome].verdict.get_or_insert(why)
                    }
                }
            }
        }
    }

    /// The judge reads what the program had printed by the last moment at which the cut could have fallen:
    /// all that it had promised. States with the same files and the same promises need one run between them.
    fn cases(&self) -> Vec<Case> {
        let printed = |until: Option<usize>| {
            until.map_or(self.log.output.len(), |moment| self.log.moments[moment].printed)
        };
        let mut cases = Vec::new();
        for (index, outcome) in self.outcomes.iter().enumerate() {
            let states: BTreeMap<(usize, usize), &State> = outcome
                .states
                .iter()
                .map(|span| ((printed(span.until), span.times_set), &span.state))
                .collect();
            for ((printed, _), state) in states {
                cases.push(Case { outcome: index, printed, state: state.clone() });
            }
        }
        cases
    }
}

fn run(mut judge: Job, disk: &mut Scratch, input: &[u8]) -> Result<Verdict> {
    prepare(&mut judge, disk, 0);
    let run = recording::record(&judge, Script { input, is_piped: true, ..Script::default() })?;
    for item in &run.items {
        if let Item::Disk(Note::Write { offset, .. }, _) = item {
            disk.note_write(*offset);
        }
    }
    if matches!(run.ending, Ending::CannotExecute(_)) {
        running::failure::exit_status(run.ending)?;
    }
    Ok(match run.ending {
        Ending::Exited(0) => Verdict::Passed(run.watched),
        ending => Verdict::Failed(Failure { ending, said: run.output, printed: input.len() }),
    })
}
